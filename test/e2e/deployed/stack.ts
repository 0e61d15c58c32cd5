import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { GetQueueAttributesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { awsError } from '../harness/faults.ts';
import type { Call, Fault, Reply } from '../harness/proxy.ts';
import { until } from '../harness/until.ts';
import type { World } from '../harness/world.ts';
import { verifyEksToken } from './eks-token.ts';
import { EventBridge, type Entry } from './event-bridge.ts';
import { iamRequests } from './iam-requests.ts';
import { LambdaFunction } from './lambda.ts';
import { Poller } from './poller.ts';
import { Role } from './role.ts';
import type { Template } from './template.ts';

/**
 * Brings a deployed template to life, playing the parts of AWS that moto does not: Lambda, the delivery
 * of events, IAM and EKS's authenticator. A call that the function's policy does not allow is refused.
 */
export class RunningStack {
  readonly template: Template;
  readonly events: EventBridge;
  readonly sqs: SQSClient;
  readonly functions: LambdaFunction[];
  /** The bearer tokens that the API server accepted. */
  readonly tokens = new Map<string, LambdaFunction>();
  /** A further fault, for the calls that IAM allows. */
  fault?: Fault;
  private readonly refusals: string[] = [];
  private readonly roles: Map<string, Role>;
  private readonly pollers: Poller[];
  private readonly world: World;

  constructor(world: World, template: Template) {
    this.world = world;
    this.template = template;
    this.sqs = new SQSClient(world.aws.config);
    this.functions = template
      .all('Lambda::Function')
      .map((each) => new LambdaFunction(world, template, each));
    this.roles = new Map(this.functions.map(({ name, roleArn }) => [name, Role.of(template, roleArn)]));
    this.events = new EventBridge(template, this.functions, this.sqs);
    this.pollers = template.all('Lambda::EventSourceMapping').map((mapping) => {
      const fn = this.functions.find(({ arn }) => arn.endsWith(`:${mapping.FunctionName}`))!;
      return new Poller(this.sqs, template.queueUrl(mapping.EventSourceArn), mapping, fn);
    });
    world.proxy.fault = (call, forward) =>
      this.roles.has(call.caller) ? this.serve(call, forward) : forward();
    world.cluster.api.authenticator = async (token) => this.authenticate(token);
  }

  fn(name: string): LambdaFunction {
    return this.functions.find((each) => each.name === name)!;
  }

  role(name: string): Role {
    return this.roles.get(name)!;
  }

  /** Takes the refused calls and tokens, failed invocations, lost events and failed messages so far. */
  takeErrors(): string[] {
    return [
      ...this.refusals.splice(0),
      ...this.functions.flatMap(({ name, errors }) =>
        errors.splice(0).map((error) => `${name} failed: ${error}`),
      ),
      ...this.events.unmatched.splice(0).map((entry) => `no rule takes ${JSON.stringify(entry)}`),
      ...this.pollers.flatMap(({ failed }) => failed.splice(0).map((body) => `a message failed: ${body}`)),
    ];
  }

  /** Waits until every queue is empty, the dead letters' too, and only `watch` is running. */
  async drain({ exceptDelayed = false } = {}): Promise<void> {
    const counted = exceptDelayed
      ? /^ApproximateNumberOfMessages(NotVisible)?$/
      : /^ApproximateNumberOfMessages/;
    await until('the queues to drain', async () => {
      const activity = () => this.functions.map(({ finished }) => finished).join();
      const before = activity();
      for (const { logicalId, QueueName } of this.template.all('SQS::Queue')) {
        const QueueUrl = this.template.queueUrl(this.template.arnOf(logicalId));
        const { Attributes } = await this.sqs.send(
          new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] }),
        );
        const held = Object.entries(Attributes!).filter(([key, n]) => counted.test(key) && n !== '0');
        assert.ok(held.length === 0, `${QueueName} holds ${held.join(' ')}`);
      }
      for (const { name, running } of this.functions) {
        assert.ok(name === 'watch' || !running, `${name} is running`);
      }
      assert.ok(activity() === before, 'a function has just run');
    });
  }

  /** One scheduled sweep, and all that follows from it. */
  async sweep(): Promise<void> {
    await this.events.tick(this.fn('sweep'));
    await this.drain();
  }

  async stop(): Promise<void> {
    await Promise.all([
      ...this.pollers.map((each) => each.stop()),
      ...this.functions.map((fn) => fn.recycle()),
    ]);
  }

  private async serve(call: Call, forward: () => Promise<Reply>): Promise<Reply | undefined> {
    const requests = await iamRequests(call, this.world.aws).catch((error: Error) => {
      this.refusals.push(`${call.caller}: ${error.message}`);
      throw error;
    });
    const denied = requests.find((request) => !this.role(call.caller).authorize(request));
    if (denied) {
      this.refusals.push(`${call.caller} is denied ${JSON.stringify(denied)}`);
      return awsError(call, call.service === 'ec2' ? 'UnauthorizedOperation' : 'AccessDenied', 403);
    }
    const reply = await (this.fault ? this.fault(call, forward) : forward());
    if (reply?.status !== 200) return reply;
    if (call.action === 'PutEvents') {
      const lost = (error: Error) => this.refusals.push(error.message);
      for (const entry of call.params.Entries as Entry[]) void this.events.put(entry).catch(lost);
    }
    return call.action === 'DescribeCluster' ? this.withRealEndpoint(reply) : reply;
  }

  /** moto invents an endpoint and a CA, and does not work out the VPC. */
  private withRealEndpoint(reply: Reply): Reply {
    const { url: endpoint, caFile } = this.world.cluster.api;
    const { cluster } = JSON.parse(reply.body.toString());
    const certificateAuthority = { data: readFileSync(caFile, 'base64') };
    const real = { endpoint, certificateAuthority, resourcesVpcConfig: { vpcId: this.world.network.vpcId } };
    return { ...reply, body: JSON.stringify({ cluster: { ...cluster, ...real } }) };
  }

  private authenticate(token: string): { username: string; groups: string[] } | undefined {
    try {
      const fn = verifyEksToken(token, this.world.clusterName, this.functions);
      const entry = this.template
        .all('EKS::AccessEntry')
        .find((each) => each.PrincipalArn === fn.roleArn && each.ClusterName === this.world.clusterName);
      assert.ok(entry, `${fn.name} has no access entry`);
      this.tokens.set(token, fn);
      return { username: fn.roleArn, groups: entry.KubernetesGroups };
    } catch (error) {
      this.refusals.push(`a token was refused: ${(error as Error).message}`);
      return undefined;
    }
  }
}
