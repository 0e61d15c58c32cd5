import type { ClusterLink } from './cluster.ts';
import type { Log } from './log.ts';
import type { METRIC } from './model/deployment.ts';
import type { BerthEvent } from './model/events.ts';
import type { Settings } from './model/settings.ts';
import type { Budget } from './retry.ts';

/** What every handler is given. Each adds the ports that it needs. */
export interface Runtime {
  settings: Settings;
  log: Log;
  link: ClusterLink;
}

export interface Message {
  body: string;
  groupId?: string;
  deduplicationId?: string;
  delaySeconds?: number;
}

export interface Queue {
  /** Resolves only once every message has been accepted. */
  send(messages: Message[], budget: Budget): Promise<void>;
}

export interface Bus {
  /** Resolves only once every event has been accepted. */
  publish(events: BerthEvent[], budget: Budget): Promise<void>;
}

export type RecordMetric = (name: (typeof METRIC)[keyof typeof METRIC], value: number) => void;

/** For each message of a batch, why it has to be delivered again, if it has. */
export type BatchResult = (Error | undefined)[];
