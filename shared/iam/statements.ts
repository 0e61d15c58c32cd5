/** The parts of an IAM policy document. */

export type Conditions = Record<string, Record<string, string | string[]>>;

export interface Statement {
  Sid: string;
  Effect: 'Allow';
  Action: string[];
  Resource: string[];
  Condition?: Conditions;
}

export function allow(Sid: string, Action: string[], Resource: string[], Condition?: Conditions): Statement {
  return { Sid, Effect: 'Allow', Action, Resource, ...(Condition && { Condition }) };
}

export const elb = (...actions: string[]): string[] => actions.map((each) => `elasticloadbalancing:${each}`);
export const ec2 = (...actions: string[]): string[] => actions.map((each) => `ec2:${each}`);

/** Where resources are. A CDK stack is one. */
export interface ArnScope {
  partition: string;
  region: string;
  account: string;
}

export function arnIn(
  scope: ArnScope,
  parts: Partial<ArnScope> & { service: string; resource: string },
): string {
  const { service, resource, region = scope.region, account = scope.account } = parts;
  return `arn:${scope.partition}:${service}:${region}:${account}:${resource}`;
}
