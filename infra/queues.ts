import { Duration } from 'aws-cdk-lib';
import { Queue, QueueEncryption, type QueueProps } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { MAX_RECEIVES, TIMEOUT_SECONDS } from '../shared/core/deployment.ts';

/** The controller's queues. */
export interface Queues {
  /** Reconcile requests, with one message group for each Service and one for the cluster. */
  readonly work: Queue;
  /** What `route` reads: events from the bus, and retries, which a FIFO queue cannot delay singly. */
  readonly delay: Queue;
  /** What `reconcile` failed on ten times. A FIFO queue's dead letters need a FIFO queue. */
  readonly workDeadLetters: Queue;
  /** What `route` failed on ten times, and events that EventBridge could not queue for it. */
  readonly deadLetters: Queue;
}

export function createQueues(scope: Construct, name: string): Queues {
  const queue = (id: string, suffix: string, props: QueueProps): Queue =>
    new Queue(scope, id, {
      queueName: `${name}-${suffix}`,
      encryption: QueueEncryption.SQS_MANAGED,
      enforceSSL: true,
      ...props,
    });
  // Lambda's guide asks for six times the function's timeout. Only a crash hides a message for that long.
  const consumed = (timeout: number, deadLetters: Queue): QueueProps => ({
    visibilityTimeout: Duration.seconds(6 * timeout),
    deadLetterQueue: { queue: deadLetters, maxReceiveCount: MAX_RECEIVES },
  });
  const kept = { retentionPeriod: Duration.days(14) };

  const deadLetters = queue('DeadLetters', 'dead-letters', kept);
  const workDeadLetters = queue('WorkDeadLetters', 'dead-letters.fifo', { ...kept, fifo: true });
  return {
    work: queue('Work', 'work.fifo', { ...consumed(TIMEOUT_SECONDS.reconcile, workDeadLetters), fifo: true }),
    delay: queue('Delay', 'delay', consumed(TIMEOUT_SECONDS.route, deadLetters)),
    workDeadLetters,
    deadLetters,
  };
}
