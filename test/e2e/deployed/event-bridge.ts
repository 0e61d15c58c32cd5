import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { SendMessageCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { ACCOUNT, REGION } from '../harness/moto.ts';
import type { LambdaFunction } from './lambda.ts';
import { arn, type Properties, type Template } from './template.ts';

/** An entry of PutEvents. */
export interface Entry {
  EventBusName?: string;
  Source: string;
  DetailType: string;
  Detail: string;
  Resources?: string[];
}

/** Delivers events by the template's rules, which moto stores but cannot send to a function. */
export class EventBridge {
  /** Events that no rule took. */
  readonly unmatched: Entry[] = [];
  private readonly template: Template;
  private readonly functions: LambdaFunction[];
  private readonly rules: Properties[];
  private readonly sqs: SQSClient;

  constructor(template: Template, functions: LambdaFunction[], sqs: SQSClient) {
    this.sqs = sqs;
    this.template = template;
    this.functions = functions;
    this.rules = template.all('Events::Rule').filter(({ State }) => State !== 'DISABLED');
  }

  /** Resolves once every queue has the event, and every function that it reached has returned. */
  async put(entry: Entry): Promise<void> {
    const event = envelope(entry.Source, entry.DetailType, JSON.parse(entry.Detail), entry.Resources);
    const rules = this.rules
      .filter(({ EventBusName = 'default' }) => EventBusName === (entry.EventBusName ?? 'default'))
      .filter(({ EventPattern }) => EventPattern && matches(EventPattern, event));
    const deliveries = rules.flatMap((rule) => [
      ...this.targetsOf(rule).map((fn) => this.invokeAsync(fn, event)),
      ...this.queuesOf(rule).map((QueueUrl) =>
        this.sqs.send(new SendMessageCommand({ QueueUrl, MessageBody: JSON.stringify(event) })),
      ),
    ]);
    if (deliveries.length === 0) this.unmatched.push(entry);
    await Promise.all(deliveries);
  }

  /** Fires the schedule whose target is this function. */
  async tick(fn: LambdaFunction, seconds?: number): Promise<void> {
    const scheduled = this.rules.some((rule) => rule.ScheduleExpression && this.targetsOf(rule).includes(fn));
    assert.ok(scheduled, `no schedule invokes ${fn.name}`);
    await this.invokeAsync(fn, envelope('aws.events', 'Scheduled Event', {}), seconds);
  }

  /** As Lambda's guide describes a failure with no retry left: its record goes to the destination, if that is a bus. */
  private async invokeAsync(fn: LambdaFunction, event: object, seconds?: number): Promise<void> {
    const failures = fn.errors.length;
    await fn.invoke(event, seconds);
    const config = this.template
      .all('Lambda::EventInvokeConfig')
      .find(({ FunctionName }) => fn.arn.endsWith(`:${FunctionName}`));
    const bus = /:event-bus\/(.+)/.exec(config?.DestinationConfig?.OnFailure?.Destination ?? '')?.[1];
    if (fn.errors.length === failures || config?.MaximumRetryAttempts !== 0 || !bus) return;
    const requestContext = { functionArn: `${fn.arn}:$LATEST`, condition: 'RetriesExhausted' };
    await this.put({
      EventBusName: bus,
      Source: 'lambda',
      DetailType: 'Lambda Function Invocation Result - Failure',
      Detail: JSON.stringify({ requestContext, requestPayload: event }),
    });
  }

  /** The URLs of the rule's queues, less any whose policy does not admit the rules of its bus. */
  private queuesOf(rule: Properties): string[] {
    const source = arn('events', `rule/${rule.EventBusName}/*`);
    return this.template
      .all('SQS::QueuePolicy')
      .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
      .filter(({ Effect, Condition }) => Effect === 'Allow' && Condition.ArnLike['aws:SourceArn'] === source)
      .filter(({ Resource }) => rule.Targets.some(({ Arn }: Properties) => Arn === Resource))
      .map(({ Resource }) => this.template.queueUrl(Resource));
  }

  /** The rule's functions, less any that has not given the rule permission. */
  private targetsOf(rule: Properties): LambdaFunction[] {
    const permitted = this.template
      .all('Lambda::Permission')
      .filter(({ Principal }) => Principal === 'events.amazonaws.com')
      .filter(({ SourceArn }) => SourceArn === this.template.arnOf(rule.logicalId))
      .map(({ FunctionName }) => FunctionName);
    return this.functions.filter(
      (fn) => permitted.includes(fn.arn) && rule.Targets.some(({ Arn }: Properties) => Arn === fn.arn),
    );
  }
}

function envelope(source: string, detailType: string, detail: unknown, resources: string[] = []): object {
  const time = new Date().toISOString().replace(/\.\d+/, '');
  const origin = { source, account: ACCOUNT, region: REGION, resources };
  return { version: '0', id: randomUUID(), 'detail-type': detailType, time, ...origin, detail };
}

/** Lists of exact values are the only kind of pattern that the stack uses. */
function matches(pattern: Properties, value: any): boolean {
  return Object.entries(pattern).every(([key, wanted]) =>
    Array.isArray(wanted) ? wanted.includes(value?.[key]) : matches(wanted, value?.[key]),
  );
}
