import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ACCOUNT, REGION } from '../harness/moto.ts';

export type Properties = Record<string, any>;

export const arn = (service: string, resource: string): string =>
  `arn:aws:${service}:${service === 'iam' ? '' : REGION}:${ACCOUNT}:${resource}`;

const PSEUDO: Record<string, string> = {
  'AWS::Partition': 'aws',
  'AWS::Region': REGION,
  'AWS::AccountId': ACCOUNT,
};

/** A synthesized template, with its references resolved as CloudFormation would. */
export class Template {
  private readonly declared: Record<string, { Type: string; Properties: Properties }>;
  private readonly assembly: string;
  private readonly endpoint: string;

  /** `endpoint` takes the place of SQS's host in queue URLs, which the SDK would otherwise dial. */
  constructor(assembly: string, stackName: string, endpoint: string) {
    this.declared = JSON.parse(readFileSync(join(assembly, `${stackName}.template.json`), 'utf8')).Resources;
    this.assembly = assembly;
    this.endpoint = endpoint;
  }

  /** The properties of each resource of a type, and its `logicalId`. */
  all(type: string): Properties[] {
    return Object.entries(this.declared)
      .filter(([, { Type }]) => Type === `AWS::${type}`)
      .map(([logicalId, { Properties }]) => ({ logicalId, ...this.resolve(Properties) }));
  }

  /** The folder that CDK zipped and uploaded for a function. */
  codeOf(fn: Properties): string {
    return join(this.assembly, `asset.${fn.Code.S3Key.replace(/\.zip$/, '')}`);
  }

  queueUrl(queueArn: string): string {
    return `${this.endpoint}/${ACCOUNT}/${queueArn.split(':').at(-1)}`;
  }

  arnOf(logicalId: string): string {
    const { Type, Properties: own } = this.declared[logicalId]!;
    const arns: Record<string, string> = {
      'AWS::CloudWatch::Alarm': arn('cloudwatch', `alarm:${own.AlarmName}`),
      'AWS::Events::EventBus': arn('events', `event-bus/${own.Name}`),
      'AWS::Events::Rule': arn('events', `rule/${logicalId}`),
      'AWS::IAM::Role': arn('iam', `role/${logicalId}`),
      'AWS::Lambda::Function': arn('lambda', `function:${own.FunctionName}`),
      'AWS::Logs::LogGroup': arn('logs', `log-group:${own.LogGroupName}:*`),
      'AWS::SQS::Queue': arn('sqs', own.QueueName),
    };
    assert.ok(arns[Type], `the tests do not know the ARN of an ${Type}`);
    return arns[Type];
  }

  private ref(name: string): string {
    if (PSEUDO[name]) return PSEUDO[name];
    const { Type, Properties: own } = this.declared[name]!;
    if (Type === 'AWS::SQS::Queue') return this.queueUrl(this.arnOf(name));
    return own.FunctionName ?? own.LogGroupName ?? own.Name ?? name;
  }

  private resolve(value: any): any {
    if (Array.isArray(value)) return value.map((each) => this.resolve(each));
    if (typeof value !== 'object' || value === null) return value;
    if (value.Ref) return this.ref(value.Ref);
    if (value['Fn::Join']) return this.resolve(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
    if (value['Fn::GetAtt']?.[1] === 'Arn') return this.arnOf(value['Fn::GetAtt'][0]);
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.resolve(each)]));
  }
}
