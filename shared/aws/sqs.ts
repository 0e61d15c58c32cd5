import { ChangeMessageVisibilityBatchCommand, SendMessageBatchCommand } from '@aws-sdk/client-sqs';
import type { CallContext } from '../core/retry.ts';
import type { Queue } from '../queue/ports.ts';
import { call } from './call.ts';
import type { Clients } from './clients.ts';
import { sendEntries } from './entries.ts';

export function sqsQueue(sqs: Clients['sqs'], QueueUrl: string): Queue {
  return {
    send: (messages, ctx) =>
      sendEntries(ctx, messages, async (batch) => {
        const Entries = batch.map(({ body, groupId, deduplicationId, delaySeconds }, index) => ({
          Id: String(index),
          MessageBody: body,
          MessageGroupId: groupId,
          MessageDeduplicationId: deduplicationId,
          DelaySeconds: delaySeconds,
        }));
        const { Failed = [] } = await call(ctx, sqs, new SendMessageBatchCommand({ QueueUrl, Entries }), {});
        return batch.flatMap((entry, index) => {
          const failed = Failed.find(({ Id }) => Id === String(index));
          const { Code: code = 'Error', Message: message = '', SenderFault: byClient = false } = failed ?? {};
          return failed ? [{ entry, code, message, byClient }] : [];
        });
      }),
  };
}

/** Shortens the time for which up to ten received messages stay hidden. One that SQS rejects keeps its time. */
export async function showAfter(
  ctx: CallContext,
  sqs: Clients['sqs'],
  QueueUrl: string,
  messages: { receiptHandle: string; seconds: number }[],
): Promise<void> {
  const Entries = messages.map(({ receiptHandle, seconds }, index) => ({
    Id: String(index),
    ReceiptHandle: receiptHandle,
    VisibilityTimeout: seconds,
  }));
  await call(ctx, sqs, new ChangeMessageVisibilityBatchCommand({ QueueUrl, Entries }));
}
