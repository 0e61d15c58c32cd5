// Puts the engine's plan for one Service into the words of `berth plan`.
import { compact, intersectionBy, uniq, upperFirst } from 'es-toolkit';
import { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { Failure } from '../../core/failure.ts';
import { withFullStop } from '../../core/text.ts';
import { assess, reachOf } from '../../engine/assess.ts';
import { assessLeaving } from '../../engine/groups.ts';
import { isUnlisted } from '../../engine/guards.ts';
import { describePorts } from '../../model/describe.ts';
import { isBlocking } from '../../model/diagnostic.ts';
import { type Intent, isFrozen } from '../../model/intent.ts';
import { fullName } from '../../model/kubernetes.ts';
import { allSteps, describeWaits } from '../../model/plan.ts';
import { balancersIn } from '../../model/resources.ts';
import { holdsFinalizer, wantsLoadBalancer } from '../../model/service.ts';
import type { Step } from '../../model/steps.ts';
import { directRulesOf } from '../../node-rules/read-senders.ts';
import { stepsOf } from '../../orphans/delete/steps.ts';
import { readOwnSet } from '../../orphans/read-evidence.ts';
import { readIntent } from '../../sources/service/source.ts';
import { certificatesOf, foreignCertificates } from './certificates.ts';
import { changesOf } from './changes.ts';
import { type Planned, previewDecision } from './cluster.ts';
import { notBerths } from './differences.ts';
import { describeReturns, heldDeregistrations } from './later.ts';
import { INTERNAL_BY_DEFAULT } from './offline.ts';
import {
  type FieldMessage,
  located,
  notes,
  refused,
  type ResourceChange,
  type ServicePlan,
} from './report.ts';
import { strandedOf, type Subject } from './subjects.ts';

export type SubjectPlan = Planned & { plan: ServicePlan };

async function certificateErrors(
  { inventory: { aws } }: ClusterSnapshot,
  { listeners }: Intent,
): Promise<FieldMessage[]> {
  const arns = certificatesOf(listeners);
  if (arns.length === 0) return [];
  return foreignCertificates(arns, {
    region: await aws.elb.config.region(),
    account: await aws.accountId(aws),
  });
}

async function planServed(
  snapshot: ClusterSnapshot,
  { base, manifest }: Subject,
  intent: Intent,
): Promise<SubjectPlan> {
  const assessment = await assess({ snapshot, intent });
  const { plan, observed, refusal = assessment.groupProblem } = assessment;
  const held = heldDeregistrations(assessment);
  const steps = [...allSteps(plan), ...held];
  const reach = reachOf(assessment, { done: plan.steps, refused: [] });
  const troubles = [
    ...reach.faults.filter(isBlocking),
    ...reach.warnings.filter(({ code }) => code !== 'Moving'),
  ];
  const creates = steps.some(({ kind }) => kind === 'create-load-balancer');
  const { ownHostname } = intent.facts;
  const planned: ServicePlan = {
    ...base,
    action: refusal ? 'refuse' : creates ? 'create' : steps.length > 0 ? 'change' : 'none',
    changes: changesOf(steps),
    errors: located(isFrozen(intent) ? intent.errors : compact([refusal]), manifest),
    warnings: [
      ...base.warnings,
      ...notes(
        creates && ownHostname && `The NLB at ${ownHostname} is gone. The new one gets a new DNS name.`,
      ),
      ...located(
        uniq([...(isFrozen(intent) ? intent.warnings : []), ...assessment.warnings, ...troubles]),
        manifest,
      ),
    ],
    notes: [
      ...base.notes,
      ...notes(
        creates && !intent.loadBalancer?.scheme && INTERNAL_BY_DEFAULT,
        ...describeWaits(plan),
        ...describeReturns(steps),
        held.length > 0 &&
          'Targets that still get traffic are deregistered once their successors are healthy.',
        isUnlisted(plan) &&
          !creates &&
          'berth waits until AWS lists the NLB with the tags that the handover has written.',
        assessment.refusal &&
          observed.loadBalancer &&
          'Its NLB stays as it is, and its targets are kept up to date.',
      ),
    ],
  };
  const errors = located(await certificateErrors(snapshot, intent), manifest);
  return { intent, assessment, steps, plan: refused(planned, errors) };
}

function planHeld({ base, name, after }: Subject): ServicePlan {
  if (!after?.handover) return { ...base, action: 'skip', notes: notes('Another installation serves it.') };
  const command = `berth ${after.handover.verb} ${fullName(name)}`;
  const note = `It is changing hands, and berth leaves it alone. If "${command}" is no longer running, run it again.`;
  return { ...base, notes: [...base.notes, ...notes(note)] };
}

/** For a Service that is absent or not wanted, and has nothing in AWS. */
function planNothing({ settings }: ClusterSnapshot, { base, name, after, manifest }: Subject): ServicePlan {
  if (!after) {
    const remedy = 'Give it as NAMESPACE/NAME, or pass --namespace.';
    const message = `There is no Service ${fullName(name)}, and nothing of it in AWS. ${remedy}`;
    throw new Failure('invalid', message);
  }
  if (holdsFinalizer(after)) {
    const left = after.bound ? 'It leaves its target groups' : 'Nothing is left in AWS';
    return { ...base, notes: notes(`${left}. The finalizer goes.`) };
  }
  const { type } = after.spec;
  const why = type === 'LoadBalancer' ? notBerths(after, settings.loadBalancerClass) : `Its type is ${type}.`;
  const obvious = manifest && type !== 'LoadBalancer';
  const note = after.terminating ? 'It is being deleted.' : why;
  return { ...base, action: 'skip', notes: notes(!obvious && note) };
}

/** Undefined if AWS has nothing with the Service's tags. */
async function planGivingUp(
  snapshot: ClusterSnapshot,
  { base, name, after: service }: Subject,
): Promise<SubjectPlan | undefined> {
  const set = await readOwnSet(snapshot.inventory, snapshot.cluster.uid, name);
  if (!set) return undefined;
  const finding = await previewDecision(snapshot, set, compact([service]));
  const { decision, evidence } = finding;
  const steps = stepsOf(finding);
  const changes = changesOf(steps).map((change) => {
    const gone = balancersIn(set.resources).find(({ id }) => change.action === 'delete' && id === change.id);
    return gone ? { ...change, fields: [{ name: 'DNS name', from: gone.dnsName }] } : change;
  });
  const action = decision.action === 'delete' || decision.action === 'retain' ? decision.action : 'none';
  const isOrphan = action !== 'none' && evidence.owner.state === 'absent';
  const said = notes(
    withFullStop(upperFirst(decision.why)),
    isOrphan && 'This waits until sweeps have seen it twice, a grace period apart.',
    action === 'retain' && 'A new Service of this name takes the NLB over, with its DNS name.',
  );
  return { steps, plan: { ...base, action, changes, notes: said } };
}

function withChanges(plan: ServicePlan, more: ResourceChange[]): ServicePlan {
  const action = plan.action === 'none' && more.length > 0 ? 'change' : plan.action;
  return { ...plan, action, changes: [...plan.changes, ...more] };
}

async function planRemoved(
  snapshot: ClusterSnapshot,
  subject: Subject,
  intent?: Intent,
): Promise<SubjectPlan> {
  const leaving = intent
    ? (await assessLeaving({ snapshot, intent })).steps
    : (await strandedOf(snapshot)).flatMap(({ service, step }) =>
        service === subject.base.service ? step : [],
      );
  const { steps, plan } = (await planGivingUp(snapshot, subject)) ?? {
    steps: [],
    plan: !intent && leaving.length > 0 ? subject.base : planNothing(snapshot, subject),
  };
  return { intent, steps: [...steps, ...leaving], plan: withChanges(plan, changesOf(leaving)) };
}

/** A Service of another type is served in others' target groups, and loses any NLB that it had. */
async function withGivingUp(
  snapshot: ClusterSnapshot,
  subject: Subject,
  served: SubjectPlan,
): Promise<SubjectPlan> {
  const given = await planGivingUp(snapshot, subject);
  if (!given || given.plan.action === 'none') return served;
  const { plan, steps } = served;
  const action = plan.action === 'refuse' ? plan.action : given.plan.action;
  return {
    ...served,
    steps: [...steps, ...given.steps],
    plan: { ...withChanges(plan, given.plan.changes), action, notes: [...plan.notes, ...given.plan.notes] },
  };
}

/** `snapshot` must show the cluster after the subject's edit. */
export async function planSubject(snapshot: ClusterSnapshot, subject: Subject): Promise<SubjectPlan> {
  const { base, after } = subject;
  if (base.errors.length > 0) return { steps: [], plan: { ...base, action: 'refuse' } };
  if (!after) return planRemoved(snapshot, subject);
  const intent = await readIntent(snapshot, after);
  switch (intent.mode) {
    case 'hold':
      return { intent, steps: [], plan: planHeld(subject) };
    case 'remove':
      return planRemoved(snapshot, subject, intent);
    case 'serve': {
      const served = await planServed(snapshot, subject, intent);
      return wantsLoadBalancer(after, snapshot.settings) ? served : withGivingUp(snapshot, subject, served);
    }
  }
}

/** A Service whose clients or ports gain or lose a node rule has changed, although the rule is listed with the cluster. */
export function withNodeRules({ plan, assessment }: SubjectPlan, cluster: Step[]): ServicePlan {
  const own = directRulesOf(assessment?.admissions ?? []).filter(
    ({ protocol }) => !protocol.startsWith('icmp'),
  );
  const changed = cluster.flatMap((step) => ('rules' in step ? step.rules : []));
  const isAffected = plan.action === 'none' && intersectionBy(own, changed, describePorts).length > 0;
  return isAffected
    ? { ...plan, action: 'change', notes: [...plan.notes, ...notes('Its node rules change.')] }
    : plan;
}
