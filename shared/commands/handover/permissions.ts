import { compact, uniq, uniqBy } from 'es-toolkit';
import pMap from 'p-map';
import { deniedAmong, type Subjects } from '../../iam/probes.ts';
import { Failure } from '../../core/failure.ts';
import type { Handover } from '../../model/kubernetes.ts';
import { readSubnetRanges } from '../../node-rules/read-senders.ts';
import { assessCluster } from '../../engine/assess-cluster.ts';
import type { LiveHandover } from './handover.ts';
import { backendBehind } from './nlb.ts';
import { placeRules, readPeersRules } from './node-rules.ts';
import { isProtected } from './protection.ts';
import { BINDING_RULE, HANDOVER_WRITES, NAMESPACE_RULES } from './rights.ts';
import { partsOf } from './tags.ts';

/** Whether the operator has the rights for a handover. Each check fails with what is missing, and changes nothing. */

/** A review stores nothing, although it is a POST. */
export async function requireKubernetesRights({ kube, service, fromProvider }: LiveHandover): Promise<void> {
  const { namespace } = service;
  const rules = [...NAMESPACE_RULES, ...(fromProvider ? [] : [BINDING_RULE])];
  const rights = rules.flatMap(({ apiGroups: [group], resources, verbs }) =>
    resources.flatMap((path) => verbs.map((verb) => ({ group, path, verb }))),
  );
  const [apiVersion, kind] = ['authorization.k8s.io/v1', 'SelfSubjectAccessReview'];
  const answers = await pMap(rights, async ({ group, path, verb }) => {
    const [resource, subresource] = path.split('/');
    const spec = { resourceAttributes: { namespace, group, resource, subresource, verb } };
    const url = `/apis/${apiVersion}/selfsubjectaccessreviews`;
    const { status } = await kube.request<{ status?: { allowed?: boolean } }>('POST', url, {
      apiVersion,
      kind,
      spec,
    });
    return !status?.allowed && `${verb} ${path}`;
  });
  const lacking = compact(answers);
  if (lacking.length === 0) return;
  const message = `You may not ${lacking.join(', ')} in the namespace ${namespace}. Use a context that may.`;
  throw new Failure('blocked', message);
}

async function subjectsOf(handover: LiveHandover): Promise<Subjects> {
  const { snapshot, service, record } = handover;
  const nlb = await handover.nlb();
  const rules = await Promise.all([
    placeRules(snapshot, service, nlb.paths.map(backendBehind)),
    readPeersRules(snapshot, service, nlb, record.origin.controller),
  ]);
  const oneOfEachKind = uniqBy(partsOf(nlb), ({ on }) => on.kind).filter(
    ({ on }) => on.kind !== 'security-group',
  );
  return {
    loadBalancerArn: nlb.loadBalancer.arn,
    paths: nlb.paths
      .slice(0, 1)
      .map(({ listener, targetGroup }) => ({ port: listener.port, targetGroupArn: targetGroup.arn })),
    tagged: new Map(oneOfEachKind.map(({ on, tags }) => [on.id ?? '', tags])),
    groupsToTag: compact([nlb.frontGroup?.id]),
    groupsWithRules: uniq(rules.flatMap((each) => [...each.keys()])),
  };
}

/** Makes the reads that only a later step would, so that a denied one fails now. */
async function readAhead(handover: LiveHandover, verb: Handover['verb']): Promise<void> {
  const { snapshot } = handover;
  const { loadBalancer } = await handover.nlb();
  await Promise.all([
    isProtected(handover),
    readSubnetRanges(snapshot, loadBalancer),
    verb === 'hand-back' && assessCluster(snapshot),
  ]);
}

export async function requireAwsRights(handover: LiveHandover, verb: Handover['verb']): Promise<void> {
  await readAhead(handover, verb);
  const denied = await deniedAmong(handover.inventory.aws, HANDOVER_WRITES[verb], await subjectsOf(handover));
  if (denied.length === 0) return;
  const remedy = `Use credentials that have what "berth iam ${verb}" prints.`;
  throw new Failure('blocked', `AWS denies you ${denied.join(', ')}. ${remedy}`);
}
