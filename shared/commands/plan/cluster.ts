import { stepsOf } from '../../orphans/delete/steps.ts';
import type { Service } from '../../model/kubernetes.ts';
import { backendGroupName } from '../../model/names.ts';
import { backendGroupTags } from '../../model/owner-tags.ts';
import { fullName, isWanted } from '../../model/service.ts';
import { refTo, type Step } from '../../model/steps.ts';
import { assessCluster } from '../../engine/assess-cluster.ts';
import { readOwnSet, judgeOwnSet } from '../../orphans/read-evidence.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import type { Policy } from '../../orphans/evidence.ts';
import type { Finding } from '../../orphans/findings.ts';
import type { ResourceSet } from '../../model/resources.ts';
import { planNodeRules } from '../../node-rules/plan.ts';
import { planTags } from '../../load-balancer/plan/tags-and-attributes.ts';
import { Preview } from './snapshot.ts';
import { withinRange } from './stand-ins.ts';
import type { Subject } from './subjects.ts';

/** What the subjects need of the backend group and of the rules on the nodes. */
async function provision(snapshot: ClusterSnapshot, subjects: Subject[]): Promise<Step[]> {
  const { cluster, settings, inventory } = snapshot;
  const inRange = (port: number | undefined): number | undefined => withinRange(port, settings.nodePortRange);
  const allocated = ({ spec, ...rest }: Service): Service => ({
    ...rest,
    spec: {
      ...spec,
      ports: spec.ports.map((port) => ({ ...port, nodePort: inRange(port.nodePort) })),
      healthCheckNodePort: inRange(spec.healthCheckNodePort),
    },
  });
  const edits = subjects.flatMap(({ before, after }) =>
    after ? { before, after: after === before ? after : allocated(after) } : [],
  );
  const needs = await assessCluster(new Preview(snapshot, edits));
  const { backendGroup: group } = needs;
  if (!group && !needs.needsBackendGroup) return [];

  const on = refTo('security-group', group ?? { name: backendGroupName(cluster) });
  const tags = backendGroupTags(cluster, settings.defaultTags);
  const own: Step[] = group
    ? planTags(on, group.tags, tags)
    : [{ kind: 'create-security-group', on, description: '', tags }];
  return [...own, ...planNodeRules(needs.ranges, await inventory.securityGroups(), on.id ?? on.name)];
}

/** What the reconciler would decide once the grace period is over. */
export function previewDecision(
  snapshot: ClusterSnapshot,
  set: ResourceSet,
  services: Service[],
): Promise<Finding> {
  const { inventory } = snapshot;
  const policy: Policy = {
    actor: 'reconciler',
    now: inventory.aws.clock.now(),
    graceSeconds: 0,
    includeForeign: false,
    brake: 'none',
  };
  return judgeOwnSet({ inventory, snapshot, services }, set, policy);
}

/** The backend group goes once no Service wants a load balancer, and none is left that carries it. */
async function removal(snapshot: ClusterSnapshot, subjects: Subject[], gone: string[]): Promise<Step[]> {
  const set = await readOwnSet(snapshot.inventory, snapshot.cluster.uid);
  if (!set?.users.every(({ id }) => gone.includes(id))) return [];
  const planned = subjects.map(({ name }) => fullName(name));
  const others = (await snapshot.services()).filter((service) => !planned.includes(fullName(service)));
  return stepsOf(await previewDecision(snapshot, set, others));
}

/** The steps of the cluster's own reconcile, once the subjects have changed and the ids in `gone` are deleted. */
export function planCluster(snapshot: ClusterSnapshot, subjects: Subject[], gone: string[]): Promise<Step[]> {
  const wanted = subjects.some(({ after }) => after && isWanted(after, snapshot.settings));
  return wanted ? provision(snapshot, subjects) : removal(snapshot, subjects, gone);
}
