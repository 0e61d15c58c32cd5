// Each of CloudFormation's resources as those of Terraform's AWS provider.
import { omit, snakeCase } from 'es-toolkit';
import { functionIn } from './blueprint.ts';
import { Block, type Body, raw } from './hcl.ts';
import { Choice, Encoded, type Fields, isFields, NAME, refer, type Resource, type Value } from './values.ts';

interface Translation {
  type: string;
  /** The attribute for CloudFormation's `Ref`, and for each `GetAtt` that is not the same in snake case. */
  attributes?: Record<string, string>;
  /** For a resource that needs more than `translate`. */
  body?: (properties: Fields, resource: Resource) => Body;
  /** Further resources, by type, for what CloudFormation keeps in one. `own` refers to an attribute of the first. */
  more?: (properties: Fields, own: (attribute: string) => string) => { type: string; body: Body }[];
}

const json = (value: Value): Value => value && new Encoded(value);

/** Applies `change` to each case of a value. A case in which the value is left out becomes `absent`. */
function each(value: Value, change: (fields: Fields) => Body | Value, absent?: Value): Value {
  if (!(value instanceof Choice)) return isFields(value) ? (change(value) as Value) : absent;
  return new Choice(value.input, each(value.yes, change, absent), each(value.no, change, absent));
}

function block(value: Value, name: string, defaults: Fields = {}): Block {
  const body = each(value, (fields) => translate({ ...defaults, ...fields }));
  return new Block(name, body);
}

function only(list: Value): Value {
  if (Array.isArray(list) && list.length === 1) return list[0];
  throw new Error(`The export expected a list of one: ${JSON.stringify(list)}`);
}

function dimensions(list: Value): Value {
  const entry = (item: Value): [string, Value] => {
    if (!(item instanceof Choice)) return [(item as Fields).Name as string, (item as Fields).Value];
    const [name, value] = entry(item.yes);
    return [name, new Choice(item.input, value, undefined)];
  };
  return Array.isArray(list) ? Object.fromEntries(list.map(entry)) : undefined;
}

const withMetricInline = (stat: Value): Value =>
  each(stat, ({ Metric, ...rest }) => ({ ...(Metric as Fields), ...rest }));

/** The properties that Terraform names or shapes differently, in whichever resource they occur. */
const PROPERTIES: Record<string, [name: string, convert?: (value: Value, name: string) => Body[string]]> = {
  AssumeRolePolicyDocument: ['assume_role_policy', json],
  DeadLetterConfig: ['dead_letter_config', block],
  DestinationConfig: ['destination_config', block],
  Dimensions: ['dimensions', dimensions],
  Environment: ['environment', block],
  EventPattern: ['event_pattern', json],
  GroupDescription: ['description'],
  GroupId: ['security_group_id'],
  LoggingConfig: ['logging_config', (config, name) => block(config, name, { LogFormat: 'Text' })],
  LogGroupName: ['name'],
  MessageRetentionPeriod: ['message_retention_seconds'],
  Metrics: ['metric_query', (queries, name) => (queries as Value[]).map((query) => block(query, name))],
  MetricStat: ['metric', (stat, name) => block(withMetricInline(stat), name)],
  OKActions: ['ok_actions'],
  OnFailure: ['on_failure', block],
  PolicyDocument: ['policy', json],
  PolicyName: ['name'],
  QueueName: ['name'],
  Queues: ['queue_url', only],
  RedrivePolicy: ['redrive_policy', json],
  // Left out, the provider would send 0 for EventBridge's default.
  RetryPolicy: ['retry_policy', (policy, name) => block(policy, name, { MaximumRetryAttempts: 185 })],
  Roles: ['role', only],
  ScalingConfig: ['scaling_config', block],
  SourceSecurityGroupId: ['referenced_security_group_id'],
  // The SSM parameter holds no secret, and `value` would hide every change from a plan.
  Value: ['insecure_value'],
  VisibilityTimeout: ['visibility_timeout_seconds'],
  VpcConfig: ['vpc_config', block],
};

/** Any other property keeps its value, and its name in snake case. */
export function translate(properties: Fields): Body {
  const entries = Object.entries(properties).map(([key, value]): [string, Body[string]] => {
    const [name, convert] = PROPERTIES[key] ?? [snakeCase(key)];
    return [name, convert ? convert(value, name) : value];
  });
  return Object.fromEntries(entries);
}

/** IAM's names are shared by all regions, so a role's gets a suffix from Terraform. The prefix may have 38 characters. */
const ROLE_PREFIX = raw('substr(local.name, 0, 26)');

export const TRANSLATIONS: Record<string, Translation> = {
  'AWS::CloudWatch::Alarm': { type: 'aws_cloudwatch_metric_alarm' },
  'AWS::CloudWatch::Dashboard': { type: 'aws_cloudwatch_dashboard' },
  'AWS::EC2::SecurityGroup': {
    type: 'aws_security_group',
    attributes: { GroupId: 'id' },
    body: (properties) => ({
      name_prefix: `${refer(NAME)}-`,
      ...translate(properties),
      // EC2 gives a new group this rule. CloudFormation leaves it there, and Terraform would remove it.
      egress: new Block('egress', { protocol: '-1', from_port: 0, to_port: 0, cidr_blocks: ['0.0.0.0/0'] }),
    }),
  },
  'AWS::EC2::SecurityGroupIngress': { type: 'aws_vpc_security_group_ingress_rule' },
  'AWS::EKS::AccessEntry': { type: 'aws_eks_access_entry' },
  'AWS::Events::EventBus': { type: 'aws_cloudwatch_event_bus', attributes: { Ref: 'name' } },
  'AWS::Events::Rule': {
    type: 'aws_cloudwatch_event_rule',
    body: (properties) => translate(omit(properties, ['Targets'])),
    more: ({ Targets, EventBusName }, own) =>
      (Targets as Fields[]).map(({ Id, ...target }) => ({
        type: 'aws_cloudwatch_event_target',
        body: { rule: own('name'), event_bus_name: EventBusName, target_id: Id, ...translate(target) },
      })),
  },
  'AWS::IAM::Policy': { type: 'aws_iam_role_policy' },
  'AWS::IAM::Role': {
    type: 'aws_iam_role',
    attributes: { Ref: 'name' },
    body: (properties, role) => ({
      name_prefix: `${ROLE_PREFIX}-${functionIn(role)}-`,
      ...translate(properties),
    }),
  },
  'AWS::Lambda::EventInvokeConfig': { type: 'aws_lambda_function_event_invoke_config' },
  'AWS::Lambda::EventSourceMapping': { type: 'aws_lambda_event_source_mapping' },
  'AWS::Lambda::Function': {
    type: 'aws_lambda_function',
    attributes: { Ref: 'function_name' },
    body: ({ TracingConfig, ...rest }, resource) => {
      const file = `"\${path.module}/code/${functionIn(resource)}.zip"`;
      // Without the block, the provider would leave tracing on after it was turned off.
      const mode = each(TracingConfig, ({ Mode }) => Mode, 'PassThrough');
      return {
        ...translate(omit(rest, ['Code', 'RecursiveLoop'])),
        filename: raw(file),
        source_code_hash: raw(`filebase64sha256(${file})`),
        tracing: new Block('tracing_config', { mode }),
      };
    },
    more: ({ RecursiveLoop: recursive_loop }, own) => {
      const body = { function_name: own('function_name'), recursive_loop };
      return recursive_loop ? [{ type: 'aws_lambda_function_recursion_config', body }] : [];
    },
  },
  'AWS::Lambda::Permission': { type: 'aws_lambda_permission' },
  'AWS::Logs::LogGroup': { type: 'aws_cloudwatch_log_group', attributes: { Ref: 'name' } },
  'AWS::SQS::Queue': { type: 'aws_sqs_queue', attributes: { Ref: 'url', QueueName: 'name' } },
  'AWS::SQS::QueuePolicy': { type: 'aws_sqs_queue_policy' },
  'AWS::SSM::Parameter': { type: 'aws_ssm_parameter' },
};
