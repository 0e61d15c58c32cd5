// Each of CloudFormation's resources as those of Terraform's AWS provider.
import { mapKeys, omit, snakeCase } from 'es-toolkit';
import { functionIn } from './blueprint.ts';
import { Block, type Body, raw } from './hcl.ts';
import { Choice, Encoded, type Fields, isFields, NAME, refer, type Resource, type Value } from './values.ts';

interface Translation {
  type: string;
  /** The attribute for CloudFormation's `Ref`, and for each `GetAtt` that is not the same in snake case. */
  attributes?: Record<string, string>;
  /** A property that `body` does not name keeps its name, in snake case. */
  body: (properties: Fields, resource: Resource) => Body;
  /** Further resources, by type, for what CloudFormation keeps in one. `own` refers to an attribute of the first. */
  more?: (properties: Fields, own: (attribute: string) => string) => { type: string; body: Body }[];
}

const snake = (fields: Value): Fields => mapKeys(fields as Fields, (_, key) => snakeCase(String(key)));
const json = (value: Value): Value => value && new Encoded(value);

/** Applies `change` to each case of a value. A case in which the value is left out becomes `absent`. */
function each(value: Value, change: (fields: Fields) => Body | Value, absent?: Value): Value {
  if (!(value instanceof Choice)) return isFields(value) ? (change(value) as Value) : absent;
  return new Choice(value.input, each(value.yes, change, absent), each(value.no, change, absent));
}

const block = (name: string, value: Value, change: (fields: Fields) => Body = snake): Block =>
  new Block(name, each(value, change));

function only(list: Value): Value {
  if (!Array.isArray(list) || list.length !== 1) {
    throw new Error(`The export expected a list of one: ${JSON.stringify(list)}`);
  }
  return list[0];
}

function dimensions(list: Value): Value {
  const entry = (item: Value): [string, Value] => {
    if (!(item instanceof Choice)) return [(item as Fields).Name as string, (item as Fields).Value];
    const [name, value] = entry(item.yes);
    return [name, new Choice(item.input, value, undefined)];
  };
  return Array.isArray(list) ? Object.fromEntries(list.map(entry)) : undefined;
}

function metricQuery({ MetricStat, ...rest }: Fields): Body {
  const metric = block('metric', MetricStat, ({ Metric, ...stat }) => {
    const { Dimensions, ...names } = Metric as Fields;
    return { ...snake(names), ...snake(stat), dimensions: dimensions(Dimensions) };
  });
  return { ...snake(rest), metric };
}

function eventTarget({ Id, DeadLetterConfig, RetryPolicy, ...rest }: Fields): Body {
  return {
    target_id: Id,
    ...snake(rest),
    deadLetters: block('dead_letter_config', DeadLetterConfig),
    // Left out, the provider would send 0 for EventBridge's default.
    retries: block('retry_policy', RetryPolicy, (policy) => ({
      maximum_retry_attempts: 185,
      ...snake(policy),
    })),
  };
}

/** IAM's names are shared by all regions, so a role's gets a suffix from Terraform. The prefix may have 38 characters. */
const ROLE_PREFIX = raw('substr(local.name, 0, 26)');

export const TRANSLATIONS: Record<string, Translation> = {
  'AWS::CloudWatch::Alarm': {
    type: 'aws_cloudwatch_metric_alarm',
    body: ({ Dimensions, Metrics, OKActions, ...rest }) => ({
      ...snake(rest),
      ok_actions: OKActions,
      dimensions: dimensions(Dimensions),
      queries: (Metrics as Value[] | undefined)?.map((query) => block('metric_query', query, metricQuery)),
    }),
  },
  'AWS::CloudWatch::Dashboard': { type: 'aws_cloudwatch_dashboard', body: snake },
  'AWS::EC2::SecurityGroup': {
    type: 'aws_security_group',
    attributes: { GroupId: 'id' },
    body: ({ GroupDescription, ...rest }) => ({
      name_prefix: `${refer(NAME)}-`,
      description: GroupDescription,
      ...snake(rest),
      // EC2 gives a new group this rule. CloudFormation leaves it there, and Terraform would remove it.
      egress: new Block('egress', { protocol: '-1', from_port: 0, to_port: 0, cidr_blocks: ['0.0.0.0/0'] }),
    }),
  },
  'AWS::EC2::SecurityGroupIngress': {
    type: 'aws_vpc_security_group_ingress_rule',
    body: ({ GroupId, SourceSecurityGroupId, ...rest }) => ({
      security_group_id: GroupId,
      referenced_security_group_id: SourceSecurityGroupId,
      ...snake(rest),
    }),
  },
  'AWS::EKS::AccessEntry': { type: 'aws_eks_access_entry', body: snake },
  'AWS::Events::EventBus': { type: 'aws_cloudwatch_event_bus', attributes: { Ref: 'name' }, body: snake },
  'AWS::Events::Rule': {
    type: 'aws_cloudwatch_event_rule',
    body: ({ EventPattern, ...rest }) => ({
      ...snake(omit(rest, ['Targets'])),
      event_pattern: json(EventPattern),
    }),
    more: ({ Targets, EventBusName }, own) =>
      (Targets as Fields[]).map((target) => ({
        type: 'aws_cloudwatch_event_target',
        body: { rule: own('name'), event_bus_name: EventBusName, ...eventTarget(target) },
      })),
  },
  'AWS::IAM::Policy': {
    type: 'aws_iam_role_policy',
    body: ({ PolicyDocument, PolicyName, Roles, ...rest }) => ({
      name: PolicyName,
      role: only(Roles),
      ...snake(rest),
      policy: json(PolicyDocument),
    }),
  },
  'AWS::IAM::Role': {
    type: 'aws_iam_role',
    attributes: { Ref: 'name' },
    body: ({ AssumeRolePolicyDocument, ...rest }, resource) => ({
      name_prefix: `${ROLE_PREFIX}-${functionIn(resource)}-`,
      ...snake(rest),
      assume_role_policy: json(AssumeRolePolicyDocument),
    }),
  },
  'AWS::Lambda::EventInvokeConfig': {
    type: 'aws_lambda_function_event_invoke_config',
    body: ({ DestinationConfig, ...rest }) => ({
      ...snake(rest),
      destinations: block('destination_config', DestinationConfig, ({ OnFailure }) => ({
        failure: block('on_failure', OnFailure),
      })),
    }),
  },
  'AWS::Lambda::EventSourceMapping': {
    type: 'aws_lambda_event_source_mapping',
    body: ({ ScalingConfig, ...rest }) => ({
      ...snake(rest),
      scaling: block('scaling_config', ScalingConfig),
    }),
  },
  'AWS::Lambda::Function': {
    type: 'aws_lambda_function',
    attributes: { Ref: 'function_name' },
    body: ({ Environment, LoggingConfig, TracingConfig, VpcConfig, ...rest }, resource) => {
      const file = `"\${path.module}/code/${functionIn(resource)}.zip"`;
      return {
        ...snake(omit(rest, ['Code', 'RecursiveLoop'])),
        filename: raw(file),
        source_code_hash: raw(`filebase64sha256(${file})`),
        environment: block('environment', Environment),
        logging: block('logging_config', LoggingConfig, (config) => ({
          log_format: 'Text',
          ...snake(config),
        })),
        // Without the block, the provider would leave tracing on after it was turned off.
        tracing: new Block('tracing_config', {
          mode: each(TracingConfig, ({ Mode }) => Mode, 'PassThrough'),
        }),
        vpc: block('vpc_config', VpcConfig),
      };
    },
    more: ({ RecursiveLoop: recursive_loop }, own) => {
      const body = { function_name: own('function_name'), recursive_loop };
      return recursive_loop ? [{ type: 'aws_lambda_function_recursion_config', body }] : [];
    },
  },
  'AWS::Lambda::Permission': { type: 'aws_lambda_permission', body: snake },
  'AWS::Logs::LogGroup': {
    type: 'aws_cloudwatch_log_group',
    attributes: { Ref: 'name' },
    body: ({ LogGroupName, ...rest }) => ({ name: LogGroupName, ...snake(rest) }),
  },
  'AWS::SQS::Queue': {
    type: 'aws_sqs_queue',
    attributes: { Ref: 'url', QueueName: 'name' },
    body: ({ QueueName, MessageRetentionPeriod, VisibilityTimeout, RedrivePolicy, ...rest }) => ({
      name: QueueName,
      message_retention_seconds: MessageRetentionPeriod,
      visibility_timeout_seconds: VisibilityTimeout,
      ...snake(rest),
      redrive_policy: json(RedrivePolicy),
    }),
  },
  'AWS::SQS::QueuePolicy': {
    type: 'aws_sqs_queue_policy',
    body: ({ Queues, PolicyDocument, ...rest }) => ({
      queue_url: only(Queues),
      ...snake(rest),
      policy: json(PolicyDocument),
    }),
  },
  'AWS::SSM::Parameter': {
    type: 'aws_ssm_parameter',

    // It holds no secret, and `value` would hide every change from a plan.
    body: ({ Value: insecure_value, ...rest }) => ({ ...snake(rest), insecure_value }),
  },
};
