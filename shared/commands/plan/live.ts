import { compact, intersectionBy } from 'es-toolkit';
import pMap from 'p-map';
import type { AwsRuntime } from '../../cluster/connect.ts';
import { type ClusterSnapshot, openSnapshot } from '../../cluster/snapshot.ts';
import { ignoring } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import { fullName, type ServiceName } from '../../model/kubernetes.ts';
import { isReady, isWanted, type Service } from '../../model/service.ts';
import { parseService } from '../../sources/service/parse.ts';
import { refuseIfMisplaced } from '../misplaced.ts';
import { Preview } from '../preview.ts';
import { changesOf } from './changes.ts';
import { type Claim, claimsOf, withoutClashes } from './claims.ts';
import { planCluster } from './cluster.ts';
import type { Manifest } from './manifests/read.ts';
import { type PlanReport, planReport } from './report.ts';
import { planSubject, withNodeRules } from './service.ts';
import { withoutStandIns } from './stand-ins.ts';
import { allSubjects, manifestSubjects, namedSubjects, type Subject } from './subjects.ts';

/** Planning more Services than this takes long enough to look like a hang. */
const MANY_SERVICES = 20;

export type PreviewScope =
  | { kind: 'all'; namespace?: string }
  | { kind: 'named'; names: ServiceName[] }
  /** `namespace` is for the manifests that name none. */
  | { kind: 'manifests'; manifests: Manifest[]; namespace: string };

function claimsIn({ settings }: ClusterSnapshot, service: Service, withNlb = true): Claim[] {
  return claimsOf(service, withNlb && isWanted(service, settings) ? parseService(service, settings) : {});
}

/** What the live Services hold now, without what the planned edits release. */
async function claimsHeld(snapshot: ClusterSnapshot, subjects: Subject[]): Promise<Map<string, Claim[]>> {
  const edited = new Map(subjects.map(({ name, after }) => [fullName(name), after]));
  const services =
    (await ignoring(['403'], snapshot.services())) ?? compact(subjects.map(({ before }) => before));
  return new Map(
    services.map((service) => {
      const kept = claimsIn(snapshot, edited.get(fullName(service)) ?? service);
      // A Service that is not Serving may never have got what its annotations ask for.
      const has = claimsIn(snapshot, service, isReady(service));
      return [fullName(service), intersectionBy(has, kept, ({ what }) => what)];
    }),
  );
}

function subjectsIn(snapshot: ClusterSnapshot, scope: PreviewScope): Promise<Subject[]> {
  switch (scope.kind) {
    case 'all':
      return allSubjects(snapshot, scope.namespace);
    case 'named':
      return namedSubjects(snapshot, scope.names);
    case 'manifests':
      return manifestSubjects(snapshot, scope.manifests, scope.namespace);
  }
}

/** Reads the cluster and the VPC as the reconciler would, and writes nothing. */
export async function planLive(
  runtime: AwsRuntime,
  ctx: CallContext,
  scope: PreviewScope,
): Promise<PlanReport> {
  const snapshot = await openSnapshot(runtime, ctx, scope.kind === 'all');

  const subjects = await subjectsIn(snapshot, scope);
  await refuseIfMisplaced(snapshot, compact(subjects.map(({ before }) => before)));
  if (subjects.length > MANY_SERVICES) {
    runtime.log.info(
      `Reading ${subjects.length} Services, slowly enough to leave ELB's rate limit to others`,
    );
  }
  const preview = new Preview(
    snapshot,
    subjects.flatMap(({ before, after }) => (after ? { before, after } : [])),
  );
  const planned = await pMap(
    subjects,
    async (subject) => ({ ...subject, ...(await planSubject(preview, subject)) }),
    { concurrency: 4 },
  );
  const cluster = await planCluster(preview, planned);
  const claimants = planned.map((each) => ({
    plan: withoutStandIns(withNodeRules(each, cluster)),
    claims: each.after ? claimsIn(snapshot, each.after) : [],
    manifest: each.manifest,
  }));
  const plans = withoutClashes(claimants, await claimsHeld(snapshot, subjects));
  return planReport(plans, withoutStandIns(changesOf(cluster)), false);
}
