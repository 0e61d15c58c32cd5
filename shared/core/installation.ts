import type { Settings } from './settings.ts';

/** What a stack publishes about itself in Parameter Store, however it was deployed. The command line reads it. */
export interface Installation {
  /** The prefix of its resources' names. */
  name: string;
  version: string;
  settings: Settings;
  /** The CloudFormation stack that holds it. Terraform has none. */
  stackName?: string;
  /** The metrics' dimension `stack`, if the prop `name` is set. */
  metricStack?: string;
  /** Empty in sweeper mode. */
  deadLetterQueueUrls: string[];
}

/** Under this path is one parameter for each stack, so a stack is found whatever its own name. */
export function installationsPath(clusterName: string): string {
  return `/berth/${clusterName}`;
}
