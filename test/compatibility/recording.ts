// A recording holds what one release stored, as the requests that stored it. Replaying those, and not the
// in-memory cloud's records, keeps it valid however that cloud changes.
import { readdirSync, readFileSync } from 'node:fs';
import type { FakeCloud } from '../../demo/world/cloud.ts';
import type { KubeObject } from '../../demo/world/cluster.ts';
import type { WorldOptions } from '../../demo/world/world.ts';
import type { prepare } from './site.ts';

export interface Write {
  /** For `site`, the action is one of `SITE_ACTIONS`. */
  service: 'ec2' | 'elb' | 'classic' | 'site';
  action: string;
  input: unknown;
  /** The ids, ARNs and DNS names that AWS chose. */
  made: string[];
  /** Health checks and draining are timed from the write that began them. */
  at?: number;
}

export interface Recording {
  time: number;
  clusterUid: string;
  /** What `prepare` returned, if the world began with it. */
  given?: ReturnType<typeof prepare>;
  options?: Pick<WorldOptions, 'eks' | 'settings'>;
  timing?: FakeCloud['timing'];
  writes: Write[];
  services: KubeObject[];
  pods?: KubeObject[];
  events?: KubeObject[];
  targetgroupbindings?: KubeObject[];
  /** The bodies of the messages. `later` are those in the delay queue that were not due yet. */
  queued: { work: string[]; delay: string[]; later?: { body: string; due: number }[] };
}

const fileOf = (path: string) => new URL(`${path}.json`, import.meta.url);

/** The folders of the recorded releases, such as `format-1`. */
export const FORMATS = readdirSync(new URL('.', import.meta.url)).filter((name) =>
  name.startsWith('format-'),
);

/** Format 1 has neither situations nor published settings. */
export const FORMATS_SINCE_2 = FORMATS.filter((format) => format !== 'format-1');

export function recorded<T>(format: string, name: string): T {
  return JSON.parse(readFileSync(fileOf(`${format}/${name}`), 'utf8'));
}

export const situation = (format: string, name: string) => recorded<Recording>(format, `situations/${name}`);

export function madeBy(action: string, output: any): string[] {
  if (!action.startsWith('Create')) return [];
  const {
    GroupId,
    LoadBalancers: [balancer] = [],
    TargetGroups: [group] = [],
    Listeners: [listener] = [],
  } = output;
  const ids = [GroupId, balancer?.LoadBalancerArn, balancer?.DNSName.toLowerCase(), group?.TargetGroupArn];
  return [...ids, listener?.ListenerArn].filter(Boolean);
}
