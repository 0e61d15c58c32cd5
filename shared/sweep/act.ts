import { currentTags, tagResource, untagResource } from '../aws/estate.ts';
import { evidenceOfClusterGone } from '../cluster.ts';
import { SERVICES } from '../kube/api.ts';
import { withFields, type Log } from '../log.ts';
import { balancersIn, describeResource, type Resource } from '../model/estate.ts';
import { Failure } from '../model/failure.ts';
import { markable, markDue, type Finding } from '../model/findings.ts';
import { FOREIGN_TAG } from '../model/makers.ts';
import type { Service } from '../model/objects.ts';
import { parseFullName, revision } from '../model/service.ts';
import { TAG, type Tags } from '../model/tags.ts';
import type { Blocker, Removal } from './removal.ts';
import type { Access, Survey } from './survey.ts';

/** The writes that a sweep makes itself, with no reconciler. */

export interface Actor {
  aws: Access;
  removal: Removal;
  log: Log;
  graceSeconds: number;
}

const MARKS = [TAG.orphanedAt, FOREIGN_TAG.deletedCluster];

/** Asks again just before the deed, and makes sure that it is still the same cluster that answers. */
async function recheck(finding: Finding, { view, services }: Survey, aws: Access): Promise<void> {
  const { service, former, resources } = finding;
  for (const balancer of balancersIn(resources)) {
    const tags = (await currentTags(aws, balancer)) ?? balancer.tags;
    if (TAG.retained in tags || Object.entries(balancer.tags).some(([key, value]) => tags[key] !== value)) {
      throw new Failure('transient', 'its tags changed while the VPC was being read');
    }
  }
  if (former) {
    const { weight, text } = await evidenceOfClusterGone(former, view?.cluster, aws);
    if (weight === 'none') throw new Failure('transient', text);
    return;
  }
  if (!view) throw new Failure('transient', 'the cluster does not answer');
  const { kube, uid } = view.cluster;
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
function missingTags(resource: Resource, { former }: Finding, now: number, graceSeconds: number): Tags {
  const arn = former?.arn;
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
  const marking = finding.maker !== 'berth' && finding.fate.action !== 'keep';
  return markable(finding)
    .map((resource) => ({
      resource,
      add: marking ? missingTags(resource, finding, now, graceSeconds) : {},
      remove: finding.status === 'in-use' ? MARKS.filter((key) => key in resource.tags) : [],
    }))
    .filter(({ add, remove }) => Object.keys(add).length + remove.length > 0);
}

async function retag({ aws, removal, log, graceSeconds }: Actor, finding: Finding): Promise<Blocker[]> {
  const { service, maker, fate } = finding;
  const keyed = withFields(log, { key: service ?? 'cluster', maker, evidence: fate.why });
  const blockers: Blocker[] = [];
  for (const { resource, add, remove } of retaggings(finding, aws.clock.now(), graceSeconds)) {
    const what = describeResource(resource);
    const write = async (): Promise<void> => {
      await (remove.length > 0 ? untagResource(aws, resource, remove) : tagResource(aws, resource, add));
      const deed = remove.length > 0 ? `clear the mark of ${what}` : `mark ${what} as orphaned`;
      keyed.info(`${deed}: ${fate.why}`, { resource: resource.id });
    };
    const failed = await removal.once(`${remove.length > 0 ? 'clear' : 'mark'} ${resource.id}`, what, write);
    blockers.push(...failed.map((each) => ({ ...each, id: resource.id })));
  }
  return blockers;
}

/** One round of marking, clearing and deleting. */
export async function act(actor: Actor, survey: Survey, findings: Finding[]): Promise<Blocker[]> {
  const blockers: Blocker[] = [];
  for (const finding of findings) blockers.push(...(await retag(actor, finding)));
  const deletions = findings
    .filter(({ fate }) => fate.action === 'delete')
    .map((lot) => ({ lot, evidence: lot.fate.why, recheck: () => recheck(lot, survey, actor.aws) }));
  return [...blockers, ...(await actor.removal.attempt(deletions, survey.estate))];
}
