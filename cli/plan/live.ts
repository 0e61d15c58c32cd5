import pMap from 'p-map';
import { Inventory } from '../../shared/aws/inventory.ts';
import { emptyMemory } from '../../shared/aws/memory.ts';
import { connect } from '../../shared/cluster.ts';
import { assess } from '../../shared/inspect/assess.ts';
import { assessRemains } from '../../shared/inspect/remains.ts';
import { View } from '../../shared/inspect/view.ts';
import type { LocalRuntime } from '../../shared/local/handlers.ts';
import { Failure } from '../../shared/model/failure.ts';
import type { Service, ServiceName } from '../../shared/model/objects.ts';
import { tagsOf } from '../../shared/model/ownership.ts';
import { evidenceFrom } from '../../shared/model/retirement.ts';
import { fullName, holdsFinalizer, isWanted } from '../../shared/model/service.ts';
import { readSpec } from '../../shared/model/spec.ts';
import { paced, type Budget } from '../../shared/retry.ts';
import type { Manifest } from '../manifests.ts';
import { changesOf } from './changes.ts';
import { planCluster } from './cluster.ts';
import { INTERNAL_BY_DEFAULT } from './offline.ts';
import { notBerths } from './peers.ts';
import { Preview } from './preview.ts';
import { remarks, reportOf, type Report, type ServicePlan } from './report.ts';
import { allSubjects, manifestSubjects, namedSubjects, type Subject } from './subjects.ts';
import { withoutStandIns } from './unknown.ts';

/** With more, a plan takes long enough to look stuck. */
const MANY_SERVICES = 20;

export type Scope =
  | { kind: 'all'; namespace?: string }
  | { kind: 'named'; names: ServiceName[] }
  /** `namespace` is for the manifests that name none. */
  | { kind: 'manifests'; manifests: Manifest[]; namespace: string };

async function planWanted(
  view: View,
  { base, before, manifest }: Subject,
  after: Service,
): Promise<ServicePlan> {
  const { steps, refusal, warnings, observed } = await assess(new Preview(view, [{ before, after }]), after);
  const { spec, problems, warnings: advice } = readSpec(after, view.settings);
  const creates = steps.some(({ kind }) => kind === 'create-load-balancer');
  const errors = problems.length > 0 ? problems : refusal ? [refusal.message] : [];
  const rebuilt =
    creates && after.hostname
      ? [`The NLB at ${after.hostname} is gone. The new one gets a new DNS name.`]
      : [];
  const notes = [
    ...(creates && !spec?.scheme ? [INTERNAL_BY_DEFAULT] : []),
    ...(refusal && observed.loadBalancer
      ? ['Its NLB stays as it is, and its targets are kept up to date.']
      : []),
  ];
  return {
    ...base,
    action: refusal ? 'refuse' : creates ? 'create' : steps.length > 0 ? 'change' : 'none',
    changes: changesOf(steps),
    errors: remarks(errors, manifest),
    warnings: [...base.warnings, ...remarks([...new Set([...rebuilt, ...advice, ...warnings])], manifest)],
    notes: [...base.notes, ...remarks(notes)],
  };
}

/** For a key that has nothing in AWS and no wanted Service. */
function planNothing({ settings }: View, { base, name, after, manifest }: Subject): ServicePlan {
  if (!after) {
    const remedy = 'Give it as NAMESPACE/NAME, or pass --namespace.';
    throw new Failure(
      'invalid',
      `There is no Service ${fullName(name)}, and nothing of it in AWS. ${remedy}`,
    );
  }
  if (holdsFinalizer(after)) {
    return { ...base, notes: remarks(['Nothing is left in AWS. The finalizer goes.']) };
  }
  const { type } = after.spec;
  const why = type === 'LoadBalancer' ? notBerths(after, settings.loadBalancerClass) : `Its type is ${type}.`;
  const obvious = manifest && type !== 'LoadBalancer';
  return {
    ...base,
    action: 'skip',
    notes: remarks(obvious ? [] : [after.terminating ? 'It is being deleted.' : why]),
  };
}

async function planUnwanted(view: View, subject: Subject): Promise<ServicePlan> {
  const { base, name, after: service } = subject;
  const owned = await view.inventory.owned({ clusterUid: view.cluster.uid, ...name });
  if (tagsOf(owned).length === 0) return planNothing(view, subject);
  const evidence = evidenceFrom(owned, fullName(name), service);
  // Without a grace period, the fate is the one that comes at the end of it.
  const { fate, steps } = await assessRemains(view.inventory, owned, evidence, { service, graceSeconds: 0 });
  const changes = changesOf(steps).map((change) => {
    const gone = owned.loadBalancers.find(({ arn }) => change.action === 'delete' && arn === change.id);
    return gone ? { ...change, fields: [{ name: 'DNS name', from: gone.dnsName }] } : change;
  });
  const action = fate.action === 'delete' || fate.action === 'retain' ? fate.action : 'none';
  const notes = [
    `${fate.why.replace(/^./, (first) => first.toUpperCase())}.`,
    ...(action !== 'none' && evidence.weight === 'sighting'
      ? ['This waits until sweeps have seen it twice, a grace period apart.']
      : []),
    ...(action === 'retain' ? ['A new Service of this name takes the NLB over, with its DNS name.'] : []),
  ];
  return { ...base, action, changes, notes: remarks(notes) };
}

async function planSubject(view: View, subject: Subject): Promise<ServicePlan> {
  const { base, after } = subject;
  if (base.errors.length > 0) return { ...base, action: 'refuse' };
  const wanted = after !== undefined && isWanted(after, view.settings);
  return withoutStandIns(await (wanted ? planWanted(view, subject, after) : planUnwanted(view, subject)));
}

function subjectsIn(view: View, scope: Scope): Promise<Subject[]> {
  switch (scope.kind) {
    case 'all':
      return allSubjects(view, scope.namespace);
    case 'named':
      return namedSubjects(view, scope.names);
    case 'manifests':
      return manifestSubjects(view, scope.manifests, scope.namespace);
  }
}

/** Reads the cluster and the VPC as the reconciler would, and writes nothing. */
export async function planLive(runtime: LocalRuntime, budget: Budget, scope: Scope): Promise<Report> {
  const { settings, clients } = runtime;
  const cluster = await connect(runtime, budget);
  if (!cluster) throw new Failure('blocked', `There is no cluster ${settings.clusterName}. Try berth sweep.`);
  const aws = { ...paced(budget), ...clients, vpcId: settings.vpcId };
  const inventory = new Inventory(aws, settings.clusterName, emptyMemory(budget.clock));
  const view = new View(settings, cluster, inventory, { bulk: scope.kind === 'all' });

  const subjects = await subjectsIn(view, scope);
  if (subjects.length > MANY_SERVICES) {
    runtime.log.info(
      `Reading ${subjects.length} Services, slowly enough to leave ELB's rate limit to others`,
    );
  }
  const plans = await pMap(subjects, (subject) => planSubject(view, subject), { concurrency: 4 });
  return reportOf(plans, changesOf(await planCluster(view, subjects, plans)), false);
}
