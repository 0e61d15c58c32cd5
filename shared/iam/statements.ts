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

/** Where a cluster's resources are. Any of the names and ids may be `*`. */
export type Site = Record<'partition' | 'region' | 'account' | 'clusterName' | 'vpcId', string>;

export function arnIn({ partition, region, account }: Site, service: string, resource: string): string {
  return `arn:${partition}:${service}:${region}:${account}:${resource}`;
}
