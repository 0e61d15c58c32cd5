import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { ACCOUNT, REGION } from '../harness/moto.ts';
import type { LambdaFunction } from './lambda.ts';
import type { Properties, Template } from './template.ts';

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

  constructor(template: Template, functions: LambdaFunction[]) {
    this.template = template;
    this.functions = functions;
    this.rules = template.all('Events::Rule').filter(({ State }) => State !== 'DISABLED');
  }

  /** Resolves once every function that the event reached has returned. */
  async put(entry: Entry): Promise<void> {
    const event = envelope(entry.Source, entry.DetailType, JSON.parse(entry.Detail), entry.Resources);
    const targets = this.rules
      .filter(({ EventBusName = 'default' }) => EventBusName === (entry.EventBusName ?? 'default'))
      .filter(({ EventPattern }) => EventPattern && matches(EventPattern, event))
      .flatMap((rule) => this.targetsOf(rule));
    if (targets.length === 0) this.unmatched.push(entry);
    await Promise.all(targets.map((fn) => fn.invoke(event)));
  }

  /** Fires the schedule whose target is this function. */
  async tick(fn: LambdaFunction, seconds?: number): Promise<void> {
    const scheduled = this.rules.some((rule) => rule.ScheduleExpression && this.targetsOf(rule).includes(fn));
    assert.ok(scheduled, `no schedule invokes ${fn.name}`);
    await fn.invoke(envelope('aws.events', 'Scheduled Event', {}), seconds);
  }

  /** The rule's targets, less any that has not given the rule permission. */
  private targetsOf(rule: Properties): LambdaFunction[] {
    const permitted = this.template
      .all('Lambda::Permission')
      .filter(({ Principal }) => Principal === 'events.amazonaws.com')
      .filter(({ SourceArn }) => SourceArn === this.template.arnOf(rule.logicalId))
      .map(({ FunctionName }) => FunctionName);
    return this.functions.filter(
      ({ arn }) => permitted.includes(arn) && rule.Targets.some(({ Arn }: Properties) => Arn === arn),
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
