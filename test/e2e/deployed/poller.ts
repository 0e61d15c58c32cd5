import { setTimeout as sleep } from 'node:timers/promises';
import {
  DeleteMessageCommand,
  ReceiveMessageCommand,
  type Message,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import { REGION } from '../harness/moto.ts';
import type { LambdaFunction } from './lambda.ts';
import type { Properties } from './template.ts';

const IDLE_MS = 100;

/** Lambda's side of an event source mapping, over moto's queue. */
export class Poller {
  /** Messages that the function handed back. They return after their visibility time-out. */
  readonly failed: string[] = [];
  private stopped = false;
  private readonly batches = new Set<Promise<void>>();
  private readonly polling: Promise<void>;
  private readonly sqs: SQSClient;
  private readonly queueUrl: string;
  private readonly mapping: Properties;
  private readonly fn: LambdaFunction;

  constructor(sqs: SQSClient, queueUrl: string, mapping: Properties, fn: LambdaFunction) {
    this.sqs = sqs;
    this.queueUrl = queueUrl;
    this.mapping = mapping;
    this.fn = fn;
    this.polling = this.poll();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.polling;
    await Promise.all(this.batches);
  }

  private async poll(): Promise<void> {
    // A long poll would hold up every other call to moto.
    const receive = {
      QueueUrl: this.queueUrl,
      MaxNumberOfMessages: this.mapping.BatchSize,
      MessageSystemAttributeNames: ['All' as const],
    };
    while (!this.stopped) {
      if (this.batches.size >= (this.mapping.ScalingConfig?.MaximumConcurrency ?? 5)) {
        await Promise.race(this.batches);
      }
      const { Messages = [] } = await this.sqs.send(new ReceiveMessageCommand(receive));
      if (Messages.length === 0) {
        await sleep(IDLE_MS);
        continue;
      }
      const batch = this.deliver(Messages).finally(() => this.batches.delete(batch));
      this.batches.add(batch);
    }
  }

  private async deliver(messages: Message[]): Promise<void> {
    const outcome = await this.fn.invoke({ Records: messages.map((message) => this.record(message)) });
    const reports = this.mapping.FunctionResponseTypes?.includes('ReportBatchItemFailures');
    const failures: Properties[] = (reports && outcome?.result?.batchItemFailures) || [];
    for (const { MessageId, ReceiptHandle, Body } of messages) {
      if (!outcome || failures.some(({ itemIdentifier }) => itemIdentifier === MessageId)) {
        this.failed.push(Body!);
      } else await this.sqs.send(new DeleteMessageCommand({ QueueUrl: this.queueUrl, ReceiptHandle }));
    }
  }

  private record(message: Message): object {
    return {
      messageId: message.MessageId,
      receiptHandle: message.ReceiptHandle,
      body: message.Body,
      attributes: message.Attributes,
      messageAttributes: {},
      md5OfBody: message.MD5OfBody,
      eventSource: 'aws:sqs',
      eventSourceARN: this.mapping.EventSourceArn,
      awsRegion: REGION,
    };
  }
}
