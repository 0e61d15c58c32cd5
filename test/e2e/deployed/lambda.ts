import { randomUUID } from 'node:crypto';
import { request, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { Child } from '../harness/child.ts';
import { REGION } from '../harness/moto.ts';
import { freePort, LOOPBACK } from '../harness/ports.ts';
import { program } from '../harness/programs.ts';
import { until } from '../harness/until.ts';
import type { World } from '../harness/world.ts';
import type { Properties, Template } from './template.ts';

const RUNTIME = fileURLToPath(new URL('runtime.ts', import.meta.url));

interface Sandbox {
  child: Child;
  port: number;
  busy: boolean;
}

/** A function of the template, run as Lambda runs it: one invocation at a time in each warm process. */
export class LambdaFunction {
  /** `watch`, `route`, `reconcile` or `sweep`. It is also the access key of its calls. */
  readonly name: string;
  readonly arn: string;
  readonly roleArn: string;
  readonly secretKey = `secret-key-${randomUUID()}`;
  readonly sessionToken = `session/token+${randomUUID()}=`;
  /** Why invocations failed: a thrown error, a crash or a time-out. */
  readonly errors: string[] = [];
  running = 0;
  finished = 0;
  private readonly sandboxes: Sandbox[] = [];
  private readonly world: World;
  private readonly properties: Properties;
  private readonly code: string;

  constructor(world: World, template: Template, properties: Properties) {
    this.world = world;
    this.properties = properties;
    this.code = template.codeOf(properties);
    this.name = properties.FunctionName.split('-').at(-1);
    this.arn = template.arnOf(properties.logicalId);
    this.roleArn = properties.Role;
  }

  /** Gives the handler's result, or `undefined` if it failed. `seconds` shortens the template's time-out. */
  async invoke(
    event: unknown,
    seconds: number = this.properties.Timeout,
  ): Promise<{ result: any } | undefined> {
    this.running++;
    let sandbox = this.sandboxes.find(({ busy, child }) => !busy && child.running);
    try {
      sandbox ??= await this.coldStart();
      sandbox.busy = true;
      const { result, error } = await this.send(sandbox.port, event, seconds);
      if (!error) return { result };
      this.errors.push(error);
    } catch (error) {
      if (!sandbox?.child.process.killed) this.errors.push((error as Error).message);
      await sandbox?.child.stop();
    } finally {
      if (sandbox) sandbox.busy = false;
      this.running--;
      this.finished++;
    }
    return undefined;
  }

  /** Ends every process, as Lambda may at any time. An invocation cut short by this is not an error. */
  async recycle(): Promise<void> {
    await Promise.all(this.sandboxes.map(({ child }) => child.stop()));
  }

  /** Kills the running invocations, as running out of memory does. */
  crash(): void {
    for (const { child, busy } of this.sandboxes) if (busy) process.kill(child.process.pid!, 'SIGKILL');
  }

  logs(): string {
    return this.sandboxes.map(({ child }) => child.stdout + child.stderr).join('');
  }

  /** The lines of its log that are JSON. */
  entries(): Properties[] {
    return (this.logs().match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line));
  }

  /** The metrics that CloudWatch would take from the log, in the form in which an alarm names them. */
  metrics(): Properties[] {
    return this.entries()
      .filter((entry) => entry._aws)
      .flatMap((entry) => {
        const [{ Namespace, Dimensions, Metrics }] = entry._aws.CloudWatchMetrics;
        return (Dimensions as string[][]).flatMap((names) =>
          (Metrics as Properties[]).map(({ Name: MetricName }) => ({
            Namespace,
            MetricName,
            Dimensions: names.map((Name) => ({ Name, Value: entry[Name] })),
          })),
        );
      });
  }

  private async coldStart(): Promise<Sandbox> {
    const { Environment, FunctionName, Handler, MemorySize } = this.properties;
    const port = await freePort();
    const env = {
      ...Environment.Variables,
      _HANDLER: Handler,
      AWS_ACCESS_KEY_ID: this.name,
      AWS_SECRET_ACCESS_KEY: this.secretKey,
      AWS_SESSION_TOKEN: this.sessionToken,
      AWS_DEFAULT_REGION: REGION,
      AWS_LAMBDA_FUNCTION_NAME: FunctionName,
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(MemorySize),
      AWS_LAMBDA_INITIALIZATION_TYPE: 'on-demand',
      KUBECONFIG: undefined,
    };
    const child = this.world.spawn(this.name, program('node24'), [RUNTIME, String(port)], {
      env,
      cwd: this.code,
    });
    const sandbox = { child, port, busy: true };
    this.sandboxes.push(sandbox);
    const loaded = () => {
      child.assertRunning();
      return child.stderr.includes('runtime ready');
    };
    await until(`${this.name} to load`, loaded, { everyMs: 20 });
    return sandbox;
  }

  private async send(
    port: number,
    event: unknown,
    seconds: number,
  ): Promise<{ result?: any; error?: string }> {
    const context = {
      functionName: this.properties.FunctionName,
      functionVersion: '$LATEST',
      invokedFunctionArn: this.arn,
      memoryLimitInMB: String(this.properties.MemorySize),
      awsRequestId: randomUUID(),
    };
    const signal = AbortSignal.timeout(seconds * 1000);
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ host: LOOPBACK, port, method: 'POST', agent: false, signal }, resolve)
        .on('error', (error) => reject(signal.aborted ? new Error(`Timed out after ${seconds} s`) : error))
        .end(JSON.stringify({ event, context, deadline: Date.now() + seconds * 1000 }));
    });
    return (await json(answer)) as object;
  }
}
