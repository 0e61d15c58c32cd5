import { currentTags, tagResource, untagResource } from '../aws/resources.ts';
import type { Blocker, Removal } from '../cleanup/removal.ts';
import { Failure } from '../core/failure.ts';
import { type Log, withFields } from '../core/log.ts';
import { SERVICES } from '../kube/api.ts';
import type { Service } from '../model/kubernetes.ts';
import { parseFullName, revision } from '../model/service.ts';
import { TAG, type Tags } from '../model/tags.ts';
import { evidenceOfClusterGone } from '../observe/evidence.ts';
import { FOREIGN_TAG } from '../ownership/controllers.ts';
import { type Finding, markable, markDue } from '../ownership/findings.ts';
import { balancersIn, describeResource, type Resource } from '../ownership/resources.ts';
import type { Collected, SweepAccess } from './collect.ts';

/** The writes that a sweep makes itself, with no reconciler. */

export interface Executor {
  aws: SweepAccess;
  removal: Removal;
  log: Log;
  graceSeconds: number;
}

const MARKS = [TAG.orphanedAt, FOREIGN_TAG.deletedCluster];

/** Asks again just before the deed, and makes sure that it is still the same cluster that answers. */
async function recheck(finding: Finding, { snapshot, services }: Collected, aws: SweepAccess): Promise<void> {
  const { service, deletedCluster, resources } = finding;
  for (const balancer of balancersIn(resources)) {
    const tags = (await currentTags(aws, balancer)) ?? balancer.tags;
    if (TAG.retained in tags || Object.entries(balancer.tags).some(([key, value]) => tags[key] !== value)) {
      throw new Failure('transient', 'its tags changed while the VPC was being read');
    }
  }
  if (deletedCluster) {
    const { weight, text } = await evidenceOfClusterGone(deletedCluster, snapshot?.cluster, aws);
    if (weight === 'none') throw new Failure('transient', text);
    return;
  }
  if (!snapshot) throw new Failure('transient', 'the cluster does not answer');
  const { kube, uid } = snapshot.cluster;
  const name = parseFullName(service ?? '');
  const present: (Service | undefined)[] = name
    ? [await kube.get(SERVICES, name)]
    : (await kube.list(SERVICES)).filter(({ spec }) => spec.type !== 'ClusterIP');
  const isNews = (each: Service): boolean =>
    !services.some((seen) => seen.uid === each.uid && revision(seen) === revision(each));
  if (present.some((each) => each && isNews(each)) || (await kube.clusterUid()) !== uid) {
    throw new Failure('transient', 'a Service changed while the VPC was being read');
  }
}

/** What a resource of another controller's orphan should carry and does not. */
function missingTags(
  resource: Resource,
  { deletedCluster }: Finding,
  now: number,
  graceSeconds: number,
): Tags {
  const arn = deletedCluster?.arn;
  return {
    ...(markDue(resource, now, graceSeconds) === undefined && {
      [TAG.orphanedAt]: new Date(now).toISOString(),
    }),
    ...(arn && resource.tags[FOREIGN_TAG.deletedCluster] !== arn && { [FOREIGN_TAG.deletedCluster]: arn }),
  };
}

interface Retagging {
  resource: Resource;
  add: Tags;
  remove: string[];
}

/** Marks another controller's orphan, and clears the marks of anything whose owner is seen again. */
export function retaggings(finding: Finding, now: number, graceSeconds: number): Retagging[] {
  const marking = finding.maker !== 'berth' && finding.decision.action !== 'keep';
  return markable(finding)
    .map((resource) => ({
      resource,
      add: marking ? missingTags(resource, finding, now, graceSeconds) : {},
      remove: finding.status === 'in-use' ? MARKS.filter((key) => key in resource.tags) : [],
    }))
    .filter(({ add, remove }) => Object.keys(add).length + remove.length > 0);
}

async function retag({ aws, removal, log, graceSeconds }: Executor, finding: Finding): Promise<Blocker[]> {
  const { service, maker, decision } = finding;
  const keyed = withFields(log, { key: service ?? 'cluster', maker, evidence: decision.why });
  const blockers: Blocker[] = [];
  for (const { resource, add, remove } of retaggings(finding, aws.clock.now(), graceSeconds)) {
    const what = describeResource(resource);
    const write = async (): Promise<void> => {
      await (remove.length > 0 ? untagResource(aws, resource, remove) : tagResource(aws, resource, add));
      const deed = remove.length > 0 ? `clear the mark of ${what}` : `mark ${what} as orphaned`;
      keyed.info(`${deed}: ${decision.why}`, { resource: resource.id });
    };
    const failed = await removal.once(`${remove.length > 0 ? 'clear' : 'mark'} ${resource.id}`, what, write);
    blockers.push(...failed.map((each) => ({ ...each, id: resource.id })));
  }
  return blockers;
}

/** One round of marking, clearing and deleting. */
export async function execute(
  actor: Executor,
  collected: Collected,
  findings: Finding[],
): Promise<Blocker[]> {
  const blockers: Blocker[] = [];
  for (const finding of findings) blockers.push(...(await retag(actor, finding)));
  const deletions = findings
    .filter(({ decision }) => decision.action === 'delete')
    .map((resourceSet) => ({
      resourceSet,
      evidence: resourceSet.decision.why,
      recheck: () => recheck(resourceSet, collected, actor.aws),
    }));
  return [...blockers, ...(await actor.removal.attempt(deletions, collected.vpcInventory))];
}
