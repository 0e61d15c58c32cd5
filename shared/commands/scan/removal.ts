// The commands that remove what a scan has found. The scan only prints them.
import { compact, partition, uniq } from 'es-toolkit';
import { toPermission } from '../../aws/security-groups.ts';
import { CLUSTER_NAME, DEFAULT_CLASS } from '../../core/settings.ts';
import { type Finding, isLeak } from '../../orphans/findings.ts';
import { ingressKindOf } from '../../orphans/ingresses.ts';
import { selectorOfResource } from '../../orphans/selection.ts';
import { isBerths, type Resource } from '../../model/resources.ts';
import type { RegionContext } from './context.ts';
import type { ClusterScan } from './vpc.ts';

/** The program and verb, then each flag with its value. A line break may go between any two parts. */
export type Command = string[];

/**
 * For a POSIX shell, in which nothing between single quotes is special. A spreadsheet may start a cell, and so a
 * formula, after a semicolon. The `''` after each semicolon prevents that, and means nothing to the shell.
 */
function quoted(text: string): string {
  if (/^[\w@%+=:,./-]+$/.test(text)) return text;
  return `'${text.replaceAll("'", String.raw`'\''`).replaceAll(';', ";''")}'`;
}

const flag = (name: string, value: string | undefined): string[] =>
  value ? [`--${name} ${quoted(value)}`] : [];

function awsCommands(resource: Resource): Command[] {
  const { id } = resource;
  switch (resource.kind) {
    case 'load-balancer':
      return resource.type === 'classic'
        ? [['aws elb delete-load-balancer', ...flag('load-balancer-name', id)]]
        : [
            ['aws elbv2 delete-load-balancer', ...flag('load-balancer-arn', id)],
            ['aws elbv2 wait load-balancers-deleted', ...flag('load-balancer-arns', id)],
          ];
    case 'target-group':
      return [['aws elbv2 delete-target-group', ...flag('target-group-arn', id)]];
    case 'rule': {
      // EC2 finds a rule without its description, which is anybody's free text.
      const permission = toPermission({ ...resource.rule, description: undefined });
      const permissions = flag('ip-permissions', JSON.stringify([permission]));
      return [
        ['aws ec2 revoke-security-group-ingress', ...flag('group-id', resource.groupId), ...permissions],
      ];
    }
    case 'security-group':
      return [['aws ec2 delete-security-group', ...flag('group-id', id)]];
  }
}

/** One teardown for each cluster that has had the name. Only the last removes other controllers' resources. */
function teardowns(target: string[], cluster: ClusterScan, leaks: Finding[]): Command[] {
  const uidsOf = (findings: Finding[]): string[] =>
    uniq(compact(findings.map(({ owner }) => owner.cluster.uid)));
  const all = uidsOf(cluster.findings);
  const uids = all.length < 2 ? [undefined] : leaks.every(isBerths) ? uidsOf(leaks) : all;
  const includes = ['--include-foreign', '--include-ingress'];
  return uids.map((uid) => ['berth teardown', ...target, ...flag('cluster-uid', uid), ...includes]);
}

/** The scan counts as the first observation and the sweep as the second, so the command needs no grace period. */
function sweepOnly(target: string[], { context, loadBalancerClass }: ClusterScan, leaks: Finding[]): Command {
  const usesClass = leaks.some(isBerths) && loadBalancerClass !== DEFAULT_CLASS;
  return compact([
    'berth sweep',
    ...target,
    ...flag('context', context),
    ...flag('load-balancer-class', usesClass ? loadBalancerClass : undefined),
    '--delete',
    '--grace 0s',
    !leaks.every(isBerths) && '--include-foreign',
    leaks.some(({ owner }) => ingressKindOf(owner)) && '--include-ingress',
    leaks.some(({ evidence }) => evidence.owner.state === 'suspected') && '--include-unused',
    // By id: an object's name may come to cover resources that the report did not list as leaks.
    ...leaks.flatMap(({ resources }) => resources.flatMap((each) => flag('only', selectorOfResource(each)))),
  ]);
}

/** In the order in which to run them. There are none if no finding is a leak. */
export function commandsFor(region: RegionContext, cluster: ClusterScan, findings: Finding[]): Command[] {
  const { name, vpcId, state } = cluster;
  const account = [...flag('region', region.region), ...flag('profile', region.profile)];
  // berth cannot delete Auto Mode's resources. Its commands also need a VPC that exists and a valid cluster name.
  const [byBerth, byHand] = partition(
    findings.filter(({ decision }) => isLeak(decision.verdict)),
    ({ owner }) => owner.controller !== 'auto-mode' && region.vpcOwners.has(vpcId) && CLUSTER_NAME.test(name),
  );
  const manual = byHand
    .flatMap(({ resources }) => resources.flatMap(awsCommands))
    .map((each) => [...each, ...account]);
  if (byBerth.length === 0) return manual;
  const target = [
    ...flag('cluster-name', name),
    ...flag('vpc-id', vpcId),
    ...account,
    ...flag('kubeconfig', region.kubeconfig),
  ];
  const own = state === 'gone' ? teardowns(target, cluster, byBerth) : [sweepOnly(target, cluster, byBerth)];
  return [...manual, ...own];
}
