import type { CallContext } from '../core/retry.ts';
import type { BerthEvent } from './events.ts';

export interface QueueMessage {
  body: string;
  groupId?: string;
  deduplicationId?: string;
  delaySeconds?: number;
  /** The time that the delay is meant to reach. It is not sent. */
  due?: number;
}

export interface Queue {
  /** Resolves only once every message has been accepted. */
  send(messages: QueueMessage[], ctx: CallContext): Promise<void>;
}

export interface Bus {
  /** Resolves only once every event has been accepted. */
  publish(events: BerthEvent[], ctx: CallContext): Promise<void>;
}

/** For each message of a batch, why it has to be delivered again, if it has. */
export type BatchResult = (Error | undefined)[];

export type BatchHandler = (bodies: string[]) => Promise<BatchResult>;
