import { compact, intersectionBy, uniq } from 'es-toolkit';
import pMap from 'p-map';
import { stepsOf } from '../../orphans/delete/steps.ts';
import { Failure, ignoring } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import { isBoundByAnother } from '../../model/binding.ts';
import type { Service, ServiceName } from '../../model/kubernetes.ts';
import { isBlocking } from '../../model/diagnostic.ts';
import { driftOf } from '../../model/plan.ts';
import { fullName, holdsFinalizer, isReady, isWanted, wantsLoadBalancer } from '../../model/service.ts';
import { assess, reachOf } from '../../engine/assess.ts';
import { assessLeaving } from '../../bindings/read.ts';
import type { AwsRuntime } from '../../cluster/connect.ts';
import { readOwnSet } from '../../orphans/read-evidence.ts';
import { refuseIfMisplaced } from '../misplaced.ts';
import { type ClusterSnapshot, openSnapshot } from '../../cluster/snapshot.ts';
import { balancersIn } from '../../model/resources.ts';
import type { ServiceConfig } from '../../sources/service/config.ts';
import { parseService } from '../../sources/service/parse.ts';
import { certificatesOf, foreignCertificates } from './certificates.ts';
import { changesOf } from './changes.ts';
import { type Claim, type Claimant, claimsOf, withoutClashes } from './claims.ts';
import { planCluster, previewDecision } from './cluster.ts';
import { notBerths } from './differences.ts';
import type { Manifest } from './manifests/read.ts';
import { INTERNAL_BY_DEFAULT } from './offline.ts';
import {
  type FieldMessage,
  located,
  notes,
  type PlanReport,
  planReport,
  refused,
  type ResourceChange,
  type ServicePlan,
} from './report.ts';
import { Preview } from './snapshot.ts';
import { withoutStandIns } from './stand-ins.ts';
import { allSubjects, manifestSubjects, namedSubjects, type Subject } from './subjects.ts';

/** With more, a plan takes long enough to look stuck. */
const MANY_SERVICES = 20;

export type PreviewScope =
  | { kind: 'all'; namespace?: string }
  | { kind: 'named'; names: ServiceName[] }
  /** `namespace` is for the manifests that name none. */
  | { kind: 'manifests'; manifests: Manifest[]; namespace: string };

async function planWanted(snapshot: ClusterSnapshot, subject: Subject, after: Service): Promise<ServicePlan> {
  const { base, before, manifest } = subject;
  const service = parseService(after, snapshot.settings);
  const preview = new Preview(snapshot, [{ before, after }]);
  const assessment = await assess(preview, service);
  const { plan, observed, refusal = assessment.bindingProblem } = assessment;
  const steps = driftOf(plan);
  const reach = reachOf(service, assessment, { done: plan.steps, refused: [] });
  const troubles = [
    ...reach.faults.filter(isBlocking),
    ...reach.warnings.filter(({ code }) => code !== 'Moving'),
  ];
  const warnings = [...assessment.warnings, ...troubles];
  const waits = plan.waitingFor
    .filter(({ awaited, until }) => awaited ?? until)
    .map(({ message }) => message);
  const creates = steps.some(({ kind }) => kind === 'create-load-balancer');
  const rebuilds = creates && after.hostname && !after.bound?.alone;
  const keepsServing = assessment.refusal && observed.loadBalancer;
  const planned: ServicePlan = {
    ...base,
    action: refusal ? 'refuse' : creates ? 'create' : steps.length > 0 ? 'change' : 'none',
    changes: changesOf(steps),
    errors: located(service.entries ? compact([refusal]) : service.errors, manifest),
    warnings: [
      ...base.warnings,
      ...notes(rebuilds && `The NLB at ${after.hostname} is gone. The new one gets a new DNS name.`),
      ...located(uniq([...service.warnings, ...warnings]), manifest),
    ],
    notes: [
      ...base.notes,
      ...notes(creates && !service.config?.scheme && INTERNAL_BY_DEFAULT),
      ...notes(...waits),
      ...notes(keepsServing && 'Its NLB stays as it is, and its targets are kept up to date.'),
    ],
  };
  return refused(planned, located(await certificateErrors(snapshot, service.config), manifest));
}

async function certificateErrors(
  { inventory: { aws } }: ClusterSnapshot,
  config: ServiceConfig | undefined,
): Promise<FieldMessage[]> {
  const arns = certificatesOf(config);
  if (arns.length === 0) return [];
  return foreignCertificates(arns, {
    region: await aws.elb.config.region(),
    account: await aws.accountId(aws),
  });
}

function claimsIn({ settings }: ClusterSnapshot, service: Service, withNlb = true): Claim[] {
  return claimsOf(service, withNlb && isWanted(service, settings) ? parseService(service, settings) : {});
}

/** What the cluster's Services have now, less what these subjects give up. */
async function claimsHeld(snapshot: ClusterSnapshot, subjects: Subject[]): Promise<Map<string, Claim[]>> {
  const edited = new Map(subjects.map(({ name, after }) => [fullName(name), after]));
  const services =
    (await ignoring(['403'], snapshot.services())) ?? compact(subjects.map(({ before }) => before));
  return new Map(
    services.map((service) => {
      const kept = claimsIn(snapshot, edited.get(fullName(service)) ?? service);
      // One that is not Serving may be asking for something that it never got.
      const has = claimsIn(snapshot, service, isReady(service));
      return [fullName(service), intersectionBy(has, kept, ({ what }) => what)];
    }),
  );
}

/** For a Service that is absent or not wanted, and has nothing in AWS. */
function planNothing({ settings }: ClusterSnapshot, { base, name, after, manifest }: Subject): ServicePlan {
  if (!after) {
    const remedy = 'Give it as NAMESPACE/NAME, or pass --namespace.';
    const message = `There is no Service ${fullName(name)}, and nothing of it in AWS. ${remedy}`;
    throw new Failure('invalid', message);
  }
  if (holdsFinalizer(after)) {
    return {
      ...base,
      notes: notes(
        `${after.bound ? 'It leaves its target groups' : 'Nothing is left in AWS'}. The finalizer goes.`,
      ),
    };
  }
  const { type } = after.spec;
  const why = type === 'LoadBalancer' ? notBerths(after, settings.loadBalancerClass) : `Its type is ${type}.`;
  const obvious = manifest && type !== 'LoadBalancer';
  const note = after.terminating ? 'It is being deleted.' : why;
  return { ...base, action: 'skip', notes: notes(!obvious && note) };
}

async function planUnwanted(snapshot: ClusterSnapshot, subject: Subject): Promise<ServicePlan> {
  const { base, name, after: service } = subject;
  const set = await readOwnSet(snapshot.inventory, snapshot.cluster.uid, name);
  if (!set) return planNothing(snapshot, subject);

  const finding = await previewDecision(snapshot, set, compact([service]));
  const { decision, evidence } = finding;
  const changes = changesOf(stepsOf(finding)).map((change) => {
    const gone = balancersIn(set.resources).find(({ id }) => change.action === 'delete' && id === change.id);
    return gone ? { ...change, fields: [{ name: 'DNS name', from: gone.dnsName }] } : change;
  });
  const action = decision.action === 'delete' || decision.action === 'retain' ? decision.action : 'none';
  const isOrphan = action !== 'none' && evidence.owner.state === 'absent';
  const said = notes(
    `${decision.why.replace(/^./, (first) => first.toUpperCase())}.`,
    isOrphan && 'This waits until sweeps have seen it twice, a grace period apart.',
    action === 'retain' && 'A new Service of this name takes the NLB over, with its DNS name.',
  );
  return { ...base, action, changes, notes: said };
}

async function leavingBoundGroups(
  snapshot: ClusterSnapshot,
  service: Service | undefined,
): Promise<ResourceChange[]> {
  if (!service?.bound || isBoundByAnother(service, snapshot.settings.loadBalancerClass)) return [];
  return changesOf((await assessLeaving(snapshot, service)).steps);
}

function withChanges(plan: ServicePlan, more: ResourceChange[]): ServicePlan {
  const action = plan.action === 'none' && more.length > 0 ? 'change' : plan.action;
  return { ...plan, action, changes: [...plan.changes, ...more] };
}

async function planSubject(snapshot: ClusterSnapshot, subject: Subject): Promise<ServicePlan> {
  const { base, after } = subject;
  if (base.errors.length > 0) return { ...base, action: 'refuse' };
  if (!after || !isWanted(after, snapshot.settings)) {
    return withoutStandIns(
      withChanges(await planUnwanted(snapshot, subject), await leavingBoundGroups(snapshot, after)),
    );
  }
  const plan = await planWanted(snapshot, subject, after);
  if (wantsLoadBalancer(after, snapshot.settings)) return withoutStandIns(plan);
  // A Service that has changed its type goes on in its bound groups, while the NLB that it had goes.
  const given = await planUnwanted(snapshot, subject);
  const isGivenUp = given.action === 'delete' || given.action === 'retain';
  return withoutStandIns(
    isGivenUp
      ? {
          ...withChanges(plan, given.changes),
          action: plan.action === 'refuse' ? plan.action : given.action,
          notes: uniq([...plan.notes, ...given.notes]),
        }
      : plan,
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
  const claimant = async (subject: Subject): Promise<Claimant> => {
    const { after, manifest } = subject;
    return {
      plan: await planSubject(snapshot, subject),
      claims: after ? claimsIn(snapshot, after) : [],
      manifest,
    };
  };
  const plans = withoutClashes(
    await pMap(subjects, claimant, { concurrency: 4 }),
    await claimsHeld(snapshot, subjects),
  );
  const deletions = plans.flatMap(({ changes }) => changes).filter(({ action }) => action === 'delete');
  const steps = await planCluster(snapshot, subjects, compact(deletions.map(({ id }) => id)));
  return planReport(plans, changesOf(steps), false);
}
