import { Stack, Validations } from 'aws-cdk-lib';
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import type { ClusterAccess, Deployment } from '../shared/core/deployment.ts';
import type { Settings } from '../shared/core/settings.ts';
import { version } from '../shared/core/version.ts';
import {
  describeResources,
  manageOwnResources,
  READ_HEALTH,
  removeForeignOrphans,
} from '../shared/iam/policies.ts';
import type { Site, Statement } from '../shared/iam/statements.ts';
import { createAlarms } from './alarms.ts';
import { type Configuration, configure } from './configuration.ts';
import { createDashboard } from './dashboard.ts';
import { createFunction, type FunctionSite } from './function.ts';
import { allow } from './grants.ts';
import { placeInVpc } from './network.ts';
import type { BerthProps } from './props.ts';
import { publishSettings } from './publish.ts';
import { createQueues, type Queues } from './queues.ts';
import { startSchedules } from './schedules.ts';
import { triggerController, triggerSweep } from './triggers.ts';

type Messaging = { bus: EventBus; queues: Queues };
type Loop = Record<'watch' | 'route' | 'reconcile', LambdaFunction>;

/** The functions by name. Sweeper mode has only `sweep`. */
export type BerthFunctions = Readonly<{ sweep: LambdaFunction } & Partial<Loop>>;

/**
 * berth for one cluster: its functions, bus, queues, roles and alarms. Keep it out of the cluster's
 * own stack, so that it is still there to clean up when the cluster is deleted.
 *
 * @example
 * import { App, Stack } from 'aws-cdk-lib';
 * import { Berth } from 'berth';
 *
 * const stack = new Stack(new App(), 'LoadBalancers');
 * new Berth(stack, 'Berth', { clusterName: 'prod', vpcId: 'vpc-0123456789abcdef0' });
 */
export class Berth extends Construct {
  readonly functions: BerthFunctions;
  readonly alarms: readonly Alarm[];
  /** The bus that takes `Service Changed` events from any producer. Absent in sweeper mode. */
  readonly bus?: EventBus;
  /** Absent in sweeper mode. */
  readonly queues?: Queues;
  /** The functions' security group, when `subnetIds` puts them in the VPC. */
  readonly securityGroupId?: string;

  constructor(scope: Construct, id: string, props: BerthProps) {
    super(scope, id);
    const configuration = configure(props);
    const { name, settings } = configuration;
    const stack = Stack.of(this);

    const messaging =
      settings.mode === 'controller'
        ? { bus: new EventBus(this, 'Bus', { eventBusName: name }), queues: createQueues(this, name) }
        : undefined;
    const deployment: Deployment = {
      version: version(),
      accountId: stack.account,
      settings,
      access: clusterAccess(stack, configuration),
      metricStack: configuration.metricStack,
      wiring: messaging && {
        busName: name,
        workQueueUrl: messaging.queues.work.queueUrl,
        delayQueueUrl: messaging.queues.delay.queueUrl,
      },
    };
    const site = { configuration, deployment, network: placeInVpc(this, configuration) };

    const sweep = createFunction(this, 'sweep', site);
    const removals = settings.includeForeign ? removeForeignOrphans(siteOf(stack, settings)) : [];
    grantOverVpc(sweep, [describeResources('sweep', settings), ...removals]);
    if (messaging) {
      sweep.addToRolePolicy(allow('SendHints', ['sqs:SendMessage'], [messaging.queues.work.queueArn]));
    }

    const loop = messaging && createLoop(this, site, messaging);
    const controller = messaging && loop && { ...messaging, ...loop, busName: name };
    const parts = { configuration, sweep, controller };
    if (controller) triggerController(this, controller);
    triggerSweep(this, parts);
    publishSettings(this, parts);
    startSchedules(this, parts);

    this.functions = { ...loop, sweep };
    const alarms = createAlarms(this, parts);
    if (configuration.dashboard) createDashboard(this, parts, this.functions, alarms);

    this.alarms = alarms;
    this.bus = messaging?.bus;
    this.queues = messaging?.queues;
    this.securityGroupId = site.network?.securityGroupId;
  }
}

function siteOf({ partition, region, account }: Stack, settings: Settings): Site & Settings {
  return { ...settings, partition, region, account };
}

function clusterAccess(stack: Stack, { settings, kubeconfigSecretArn }: Configuration): ClusterAccess {
  if (kubeconfigSecretArn) return { kind: 'kubeconfig', secretArn: kubeconfigSecretArn };
  const arn = stack.formatArn({ service: 'eks', resource: `cluster/${settings.clusterName}` });
  return { kind: 'eks', arn };
}

/** The three functions that carry a change from the cluster to AWS. */
function createLoop(scope: Construct, site: FunctionSite, { bus, queues }: Messaging): Loop {
  const watch = createFunction(scope, 'watch', site);
  watch.addToRolePolicy(allow('PublishChanges', ['events:PutEvents'], [bus.eventBusArn]));

  grantOverVpc(watch, [READ_HEALTH]);

  const route = createFunction(scope, 'route', site);
  route.addToRolePolicy(
    allow('SendHints', ['sqs:SendMessage'], [queues.work.queueArn, queues.delay.queueArn]),
  );

  const reconcile = createFunction(scope, 'reconcile', site);
  reconcile.addToRolePolicy(allow('SendHints', ['sqs:SendMessage'], [queues.delay.queueArn]));
  const { settings } = site.configuration;
  grantOverVpc(reconcile, [
    describeResources('reconcile', settings),
    ...manageOwnResources(siteOf(Stack.of(scope), settings)),
  ]);

  return { watch, route, reconcile };
}

function grantOverVpc(fn: LambdaFunction, statements: Statement[]): void {
  for (const statement of statements) fn.addToRolePolicy(PolicyStatement.fromJson(statement));
  Validations.of(fn.role ?? fn).acknowledge({
    id: 'AwsSolutions-IAM5',
    reason:
      'Describe actions take no resource. Load balancers and groups get their ARNs at run time, ' +
      'so writes are limited by a tag or by the VPC instead.',
  });
}
