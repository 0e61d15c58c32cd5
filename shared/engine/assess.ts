// Observes and plans for one owner. The reconciler, the drift check, `plan`, `status` and the dry runs all call this.
import type { OwnerInCluster } from '../cluster/snapshot.ts';
import { planOwner } from '../load-balancer/plan/plan.ts';
import { leavesZone } from '../load-balancer/plan/subnets.ts';
import { portsInDoubt } from '../load-balancer/presume.ts';
import { publicWarnings } from '../load-balancer/public.ts';
import { withIds } from '../load-balancer/read-ids.ts';
import { transferNotes } from '../load-balancer/transfer-notes.ts';
import { applicableWarnings, stateWarnings } from '../load-balancer/warnings.ts';
import { isAttached, type LoadBalancer } from '../model/aws.ts';
import { frontPortOf } from '../model/backend.ts';
import type { Diagnostic } from '../model/diagnostic.ts';
import { type Group, isBound } from '../model/group.ts';
import { frozenPorts, type Intent, isQuiet, withQuiet, withRefusedPorts } from '../model/intent.ts';
import { refToBackendGroup } from '../model/owner-tags.ts';
import { allSteps, type Plan, servingMeanwhile } from '../model/plan.ts';
import { groupStateOf, podStateOf, type Vitals } from '../model/vitals.ts';
import { stateOf } from '../targets/backends.ts';
import { judgeReach, partlyFailing, type Reach } from '../targets/reach.ts';
import { withFamilies } from '../targets/read-families.ts';
import { NOTHING_DONE, type TargetState, targetStates, withSpares } from '../targets/states.ts';
import {
  awaitsNodeRules,
  describeObstacle,
  judgeObstacles,
  type Obstacle,
  obstaclesIn,
} from './firewalls.ts';
import { admittedTo, judgeEntrances, ownEntrances } from './front.ts';
import { allow, type Allowed, guard, unlessRejected } from './guards.ts';
import { type Depth, type Observation, observe } from './observe.ts';

export type Assessment = Observation & Allowed & { intent: Intent; plan: Plan };

export interface AssessOptions {
  depth?: Depth;
  /** Whether berth has retried for long enough to believe that an NLB which no listing shows is gone. */
  trustsListings?: boolean;
}

async function assessOnce(asked: OwnerInCluster, options: AssessOptions): Promise<Assessment> {
  const subject = await withFamilies(await withIds(unlessRejected(asked)));
  const { snapshot, intent } = subject;
  const seen = await observe(subject, options.depth ?? 'full');
  const allowed = await allow(subject, seen);
  const planned = planOwner({
    ...seen,
    ...allowed,
    backendGroup: refToBackendGroup(seen.securityGroups, snapshot.cluster),
    keepsSettings: !!allowed.rejectedSetting,
    keepsAdopted: intent.keepsAdopted,
    hasMovedAway: intent.move?.stage === 'Moved' && intent.move.publishes && !seen.observed.guests,
    now: snapshot.inventory.aws.clock.now(),
  });
  const plan = guard(planned, intent, allowed, options.trustsListings ?? false);
  const [spec, want] = [intent.loadBalancer, allowed.desired];
  const ofState =
    spec && want ? stateWarnings({ ...seen, intent, spec, want, clusterName: snapshot.cluster.name }) : [];
  const warnings = [
    ...applicableWarnings(intent, seen.observed),
    ...seen.warnings,
    ...ofState,
    ...publicWarnings(snapshot.settings, intent.owner.namespace, seen.observed.loadBalancer),
    ...transferNotes(seen.observed, intent, snapshot.cluster),
  ];
  return { ...seen, ...allowed, intent: { ...asked.intent, ports: intent.ports }, plan, warnings };
}

/** The refusals whose subject is a port. */
const OF_ONE_PORT: Diagnostic['code'][] = ['ForeignListener', 'ForeignSetting', 'TooManyTargets'];

/** The intent to assess in place of `asked`, if the assessment has shown something about single ports of a shared NLB. */
function revised(asked: Intent, { plan, observed, desired, refusal }: Assessment): Intent | undefined {
  // A quiet port may hold more than its share of a quota, and has to make room.
  const crowded = desired?.targetGroups.filter((each) => each.wanted.overQuota && isQuiet(asked, each)) ?? [];
  // Only a port's targets tell whether it can do without a zone.
  const exposed = plan.steps.some(leavesZone) ? (asked.ports ?? []).filter((each) => each.isQuiet) : [];
  const doubted = [
    ...exposed.map(({ port }) => port),
    ...portsInDoubt(allSteps(plan), observed),
    ...crowded.map(({ backend }) => frontPortOf(backend)),
  ];
  if (doubted.length > 0) return withQuiet(asked, (each) => !!each.isQuiet && !doubted.includes(each.port));
  if (!refusal || !OF_ONE_PORT.includes(refusal.code) || !asked.ports || observed.guests) return undefined;
  return withRefusedPorts(asked, (port) => (String(port) === refusal.subject ? refusal : undefined));
}

export async function assess(asked: OwnerInCluster, options: AssessOptions = {}): Promise<Assessment> {
  const assessment = await assessOnce(asked, options);
  const intent = revised(asked.intent, assessment) ?? asked.intent;
  return intent === asked.intent ? assessment : assess({ ...asked, intent }, options);
}

/** The load balancer that clients use: the owner's own NLB, or else that of its first bound target group. */
export function frontOf({ observed, desired, intent }: Assessment): LoadBalancer | undefined {
  if (observed.moved && intent.move?.publishes) return observed.moved;
  if (observed.loadBalancer || desired) return observed.loadBalancer;
  return observed.targetGroups.find(({ care, front }) => care !== 'empty' && front)?.front;
}

export interface JudgedReach extends Reach {
  states: TargetState[];
  /** By the target group's ARN. */
  obstacles: Map<string, Obstacle[]>;
}

/** Whether connections get through, once the steps that are `done` of a full assessment's plan have taken effect. */
export function reachOf(assessment: Assessment, done = NOTHING_DONE): JudgedReach {
  const { intent, desired, observed, backends, plan, closedGroups } = assessment;
  const moving = servingMeanwhile(plan);
  // Of an NLB's groups that are no longer desired, only those that serve during a move count.
  const counts = (group: Group): boolean =>
    !desired ||
    isBound(group) ||
    frozenPorts(intent).includes(frontPortOf(group.backend)) ||
    moving.includes(group.arn);
  const groups = observed.targetGroups.map((each) => (counts(each) ? each : { ...each, wanted: undefined }));
  const plain = targetStates(
    desired?.targetGroups ?? [],
    groups,
    done,
    (desired ?? observed).loadBalancer,
  ).filter((each) => !isQuiet(intent, each));
  const entrances = [...assessment.entrances, ...(desired ? ownEntrances(desired) : [])];

  // A passage was read before the steps, so it says nothing of an NLB that is getting other security groups.
  const isOutdated =
    done !== NOTHING_DONE && allSteps(plan).some(({ kind }) => kind === 'set-security-groups');
  const passages = assessment.passages.filter(({ group }) => isBound(group) || !isOutdated);
  const clientsOf = ({ arn, backend, front }: Group): string[] => {
    const own = entrances.filter(
      (each) => each.servicePort === frontPortOf(backend) && each.targetGroup === (front && arn),
    );
    const admitted = own.flatMap(admittedTo).flat();
    return admitted.length > 0
      ? admitted
      : ((front ? intent.nodeRules.boundClients : intent.loadBalancer?.sources) ?? []);
  };
  const obstacles = new Map(
    passages.map((each) => [each.group.arn, obstaclesIn(each, clientsOf(each.group))]),
  );
  const lasting = (arn = ''): Obstacle[] =>
    obstacles.get(arn)?.filter((each) => !awaitsNodeRules(each, closedGroups)) ?? [];
  const states = withSpares(plain, intent, moving).map((state) => {
    const closed = lasting(state.on.id).find(({ flow, stops }) => flow.isCheck && stops === 'all');
    return { ...state, closedCheck: closed && describeObstacle(closed) };
  });
  const serving = states.filter(
    ({ on, isSpare }) => !isSpare && !plan.waitingFor.some(({ move }) => move?.to.name === on.name),
  );
  const ofFirewalls = [
    judgeEntrances(entrances),
    ...passages
      .filter(({ group }) => serving.some(({ on }) => on.id === group.arn))
      .map((each) => judgeObstacles(each, lasting(each.group.arn))),
  ];
  const { faults, warnings, awaited } = judgeReach(backends, states, { ...plan, ...done });
  return {
    faults: [...ofFirewalls.flatMap((each) => each.faults), ...faults],
    warnings: [
      ...warnings,
      ...ofFirewalls.flatMap((each) => each.warnings),
      ...serving.flatMap(partlyFailing),
    ],
    awaited,
    states,
    obstacles,
  };
}

/** `ids` has the ARNs of the target groups that were created after the assessment, by name. */
export function vitalsOf(
  { intent, backends, observed }: Assessment,
  states: TargetState[],
  ids?: Map<string, string>,
): Vitals {
  const { slices, pending } = stateOf(backends, intent.workload);
  const groups = states.flatMap(({ on, registered }) => {
    const arn = on.id ?? ids?.get(on.name);
    return arn ? [[arn, groupStateOf(registered)] as const] : [];
  });
  // AWS starts to check a bound group's targets as soon as its owner names it in a listener.
  const idle = observed.targetGroups.filter(
    (each) => each.isNamed && !isAttached(each) && each.wanted?.targets.length,
  );
  const all = [...groups, ...idle.map(({ arn }) => [arn, 'unused'] as const)];
  return { pods: podStateOf(slices, pending), targetGroups: Object.fromEntries(all) };
}
