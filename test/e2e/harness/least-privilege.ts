import { iamRequests, type IamRequest } from '../deployed/iam-requests.ts';
import { Role } from '../deployed/role.ts';
import { arn } from '../deployed/template.ts';
import { berth, spawnBerth } from './berth.ts';
import type { Child, ChildOptions } from './child.ts';
import { awsError } from './faults.ts';
import type { Call, Fault } from './proxy.ts';
import type { World } from './world.ts';

/** As `iamRequests`, with the calls that only a command makes. */
async function requestsOf(call: Call, world: World): Promise<IamRequest[]> {
  const { action, params } = call;
  const service = call.service === 'monitoring' ? 'cloudwatch' : call.service;
  const on = (resource: string) => [{ action: `${service}:${action}`, resource, context: {} }];
  if (action === 'GetCallerIdentity') return [];
  if (action === 'AssumeRole') return on(params.RoleArn);
  if (service === 'ssm') return on(arn('ssm', `parameter${params.Path}`));
  const unscoped = ['autoscaling', 'cloudformation', 'cloudwatch', 'organizations'].includes(service);
  return unscoped || action === 'ListClusters' ? on('*') : iamRequests(call, world.aws);
}

/** Runs commands with only the rights that `berth iam` prints for them, and notes which they use. */
export class LeastPrivilege {
  readonly denied: string[] = [];
  /** A further fault, for the calls that IAM allows. */
  fault: Fault = (_call, forward) => forward();
  private readonly policies: { name: string; role: Role }[] = [];
  private world!: World;

  /** Call it for each new world. The grants that were used add up. */
  guard(world: World): void {
    this.world = world;
    world.proxy.fault = async (call, forward) => {
      const policy = this.policies[Number(/^policy-(\d+)$/.exec(call.caller)?.[1])];
      const refused =
        policy && (await requestsOf(call, world)).find((request) => !policy.role.authorize(request));
      if (!refused) return this.fault(call, forward);
      this.denied.push(`${policy.name}: ${JSON.stringify(refused)}`);
      return awsError(call, call.service === 'ec2' ? 'UnauthorizedOperation' : 'AccessDenied', 403);
    };
  }

  /** `name` is what follows `berth iam`, and `line` what follows `berth`. */
  async spawn(name: string, line: string, options: ChildOptions = {}): Promise<Child> {
    if (!this.policies.some((each) => each.name === name)) {
      const { Statement } = JSON.parse((await berth(this.world, ['iam', ...name.split(' ')])).stdout);
      this.policies.push({ name, role: new Role(arn('iam', 'role/operator'), Statement) });
    }
    const AWS_ACCESS_KEY_ID = `policy-${this.policies.findIndex((each) => each.name === name)}`;
    return spawnBerth(this.world, line.split(' '), {
      ...options,
      env: { AWS_ACCESS_KEY_ID, ...options.env },
    });
  }

  async run(name: string, line: string, options?: ChildOptions) {
    return (await this.spawn(name, line, options)).finish();
  }

  /** The verbs that have run. */
  verbs(): string[] {
    return [...new Set(this.policies.map(({ name }) => name.split(' ')[0]!))];
  }

  /** As `verb: Sid action`. */
  unused(): string[] {
    return this.policies.flatMap(({ name, role }) =>
      role.unusedGrants().map((grant) => `${name.split(' ')[0]}: ${grant}`),
    );
  }
}
