import type { PutEventsRequest, PutEventsRequestEntry } from '@aws-sdk/client-eventbridge';
import type { SendMessageBatchRequest, SendMessageBatchRequestEntry } from '@aws-sdk/client-sqs';
import type { Account } from './account.ts';
import { refuse } from './errors.ts';

const MEBIBYTE = 1024 * 1024;
const FIFO_ID = /^[!-~]{1,128}$/;

const size = (texts: (string | undefined)[]) => Buffer.byteLength(texts.join(''));

function messageProblem(fifo: boolean, entry: SendMessageBatchRequestEntry) {
  const { MessageBody, MessageGroupId = '', MessageDeduplicationId, DelaySeconds = 0 } = entry;
  if (!MessageBody) return 'The message body must not be empty';
  if (!Number.isInteger(DelaySeconds) || DelaySeconds < 0 || DelaySeconds > 900) {
    return 'DelaySeconds must be 0 to 900';
  }
  if (!fifo) {
    return MessageDeduplicationId ? 'MessageDeduplicationId is not valid for this queue type' : undefined;
  }
  if (DelaySeconds > 0) return 'DelaySeconds is not valid for this queue type';
  if (FIFO_ID.test(MessageGroupId) && FIFO_ID.test(MessageDeduplicationId ?? '')) return undefined;
  return 'Group and deduplication ids must be 1 to 128 letters, digits or punctuation marks';
}

export const sqsOperations = {
  SendMessageBatch(aws: Account, { QueueUrl = '', Entries = [] }: SendMessageBatchRequest) {
    const ids = Entries.map(({ Id = '' }) => Id);
    if (ids.length === 0) refuse('EmptyBatchRequest', 'There should be at least one entry in the request');
    if (ids.length > 10) {
      refuse('TooManyEntriesInBatchRequest', 'Maximum number of entries per request are 10');
    }
    if (new Set(ids).size < ids.length) refuse('BatchEntryIdsNotDistinct', 'Two entries have the same Id');
    if (!ids.every((id) => /^[\w-]{1,80}$/.test(id))) {
      refuse('InvalidBatchEntryId', 'A batch entry id is not valid');
    }
    if (size(Entries.map((entry) => entry.MessageBody)) > MEBIBYTE) {
      refuse('BatchRequestTooLong', 'The batch exceeds 1 MiB');
    }
    const Successful = [];
    const Failed = [];
    for (const entry of Entries) {
      const { Id } = entry;
      const Message = messageProblem(QueueUrl.endsWith('.fifo'), entry);
      if (Message) Failed.push({ Id, SenderFault: true, Code: 'InvalidParameterValue', Message });
      else if (aws.failsEntry('sqs', entry)) Failed.push({ Id, SenderFault: false, Code: 'InternalError' });
      else {
        aws.onMessage(QueueUrl, entry);
        Successful.push({ Id, MessageId: aws.hex(32) });
      }
    }
    return { Successful, Failed: Failed.length > 0 ? Failed : undefined };
  },
};

function eventProblem({ Source, DetailType, Detail }: PutEventsRequestEntry) {
  if (!Source || !DetailType || !Detail || DetailType.length > 128) return 'InvalidArgument';
  if (Source.startsWith('aws.')) return 'NotAuthorizedForSourceException';
  try {
    return JSON.parse(Detail) !== null && Detail.trimStart().startsWith('{') ? undefined : 'MalformedDetail';
  } catch {
    return 'MalformedDetail';
  }
}

export const eventOperations = {
  PutEvents(aws: Account, { Entries = [] }: PutEventsRequest) {
    if (Entries.length < 1 || Entries.length > 10) {
      refuse('ValidationException', 'A request takes 1 to 10 entries');
    }
    if (size(Entries.flatMap(({ Source, DetailType, Detail }) => [Source, DetailType, Detail])) >= MEBIBYTE) {
      refuse('ValidationException', 'Total size of the entries in the request is over the limit');
    }
    const results = Entries.map((entry) => {
      const ErrorCode =
        eventProblem(entry) ?? (aws.failsEntry('events', entry) ? 'InternalFailure' : undefined);
      if (ErrorCode) return { ErrorCode, ErrorMessage: 'The entry was not accepted' };
      aws.onEvent(entry);
      return { EventId: aws.hex(32) };
    });
    return { Entries: results, FailedEntryCount: results.filter(({ ErrorCode }) => ErrorCode).length };
  },
};
