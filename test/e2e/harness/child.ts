import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import type { Socket } from 'node:net';
import { Hopeless } from './until.ts';

export type Env = Record<string, string | undefined>;

export interface ChildOptions {
  /** Added to the loopback environment. `undefined` removes a variable. */
  env?: Env;
  cwd?: string;
  /** Standard input, which is then closed. */
  input?: string;
}

export interface Outcome {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

/** Nothing else is inherited, so the developer's own account, cluster and proxy are out of reach. */
function loopbackEnv(): Env {
  return {
    PATH: process.env.PATH,
    HOME: process.env.HOME,
    TMPDIR: process.env.TMPDIR,
    AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_REGION: 'us-east-1',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    KUBECONFIG: '/dev/null',
  };
}

/** A process that cannot outlive this one. */
export class Child {
  stdout = '';
  stderr = '';
  running = true;
  readonly exited: Promise<Outcome>;
  readonly name: string;
  readonly process: ChildProcessWithoutNullStreams;

  constructor(name: string, command: string, args: string[], { env, cwd, input }: ChildOptions = {}) {
    this.name = name;
    this.process = spawn(command, args, { cwd, env: { ...loopbackEnv(), ...env } });
    this.process.stdout.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    this.process.stderr.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    this.process.on('error', (error) => (this.stderr += `${error.message}\n`));
    // A program may exit without reading its input.
    this.process.stdin.on('error', () => {}).end(input);
    if (this.process.pid) killWithUs(this.process);
    this.exited = new Promise((resolve) => {
      this.process.on('close', (code, signal) => {
        this.running = false;
        resolve({ code, signal, stdout: this.stdout, stderr: this.stderr });
      });
    });
  }

  /** The end of what it printed. */
  tail(lines = 25): string {
    const last = (text: string) => text.trimEnd().split('\n').slice(-lines).join('\n');
    return [this.stdout, this.stderr].filter(Boolean).map(last).join('\n');
  }

  /** For use in `until`, which then gives up at once. */
  assertRunning(): void {
    if (!this.running) throw new Hopeless(`${this.name} has exited:\n${this.tail()}`);
  }

  /** Lets the present process exit while the child runs. The child is then killed. */
  unref(): void {
    this.process.unref();
    for (const pipe of [this.process.stdout, this.process.stderr]) (pipe as Socket).unref();
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<Outcome> {
    this.process.kill(signal);
    return this.exited;
  }

  /** Waits for the exit, and kills the process if that takes too long. */
  async finish(seconds = 100): Promise<Outcome> {
    let late = false;
    const timer = setTimeout(() => (late = this.process.kill('SIGKILL')), seconds * 1000);
    const outcome = await this.exited;
    clearTimeout(timer);
    if (late) throw new Error(`Waited ${seconds} s for ${this.name} to exit. Last seen:\n${this.tail()}`);
    return outcome;
  }

  /** Waits for a successful exit, and gives standard output. */
  async output(seconds?: number): Promise<string> {
    const { code, signal, stdout } = await this.finish(seconds);
    if (code !== 0) throw new Error(`${this.name} ended with ${signal ?? code}:\n${this.tail()}`);
    return stdout;
  }
}

/** The guard's pipe closes however this process ends, even by SIGKILL, which no exit handler sees. */
function killWithUs(child: ChildProcessWithoutNullStreams): void {
  const guard = spawn('/bin/sh', ['-c', `read -r _; kill -9 ${child.pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  guard.unref();
  child.on('exit', () => guard.kill('SIGKILL'));
}
