import { Duration } from 'aws-cdk-lib';
import { Queue, QueueEncryption, type QueueProps } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { TIMEOUT_SECONDS } from '../shared/core/deployment.ts';

/** The controller's queues. */
export interface Queues {
  /** Reconcile requests, with one message group for each Service and one for the cluster. */
  readonly work: Queue;
  /** Retries on their way back to `route`. A FIFO queue cannot delay a single message. */
  readonly delay: Queue;
  /** What `reconcile` failed on five times. A FIFO queue's dead letters need a FIFO queue. */
  readonly workDeadLetters: Queue;
  /** What the delay queue, the rules and asynchronous invocations gave up on. */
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
  // Lambda's guide asks for six times the function's timeout, and for five receives.
  const consumed = (timeout: number, deadLetters: Queue): QueueProps => ({
    visibilityTimeout: Duration.seconds(6 * timeout),
    deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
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
