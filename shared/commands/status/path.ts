// Draws a Service's path as AWS has it now. The nodes describe, and take every mark from the engine's verdict.
import { compact, differenceBy, uniq } from 'es-toolkit';
import { listSome } from '../../core/text.ts';
import type { Assessment, JudgedReach } from '../../engine/assess.ts';
import { awaitsNodeRules, describeFlow, flowsTo, type Obstacle } from '../../engine/firewalls.ts';
import { admittedTo, type Entrance, isClosed } from '../../engine/front.ts';
import type { Verdict } from '../../engine/judge.ts';
import {
  isActive,
  type Listener,
  type LoadBalancer,
  type RegisteredTarget,
  targetLabel,
  transportsOf,
} from '../../model/aws.ts';
import { frontPortOf, isWorkload } from '../../model/backend.ts';
import { describeCheck } from '../../model/describe.ts';
import type { Diagnostic } from '../../model/diagnostic.ts';
import { type Group, isBound } from '../../model/group.ts';
import { workloadsOf } from '../../model/intent.ts';
import { endpointsOf, fullName } from '../../model/kubernetes.ts';
import { groupWithId } from '../../model/rules.ts';
import { stateOf } from '../../targets/backends.ts';
import { failingTargets } from '../../targets/reach.ts';
import {
  type CheckResult,
  fail,
  inconclusive,
  pass,
  type PathNode,
  pathNode,
  skip,
  warning,
  worst,
} from '../checks.ts';

export interface Judged extends Assessment {
  reach: JudgedReach;
  verdict: Verdict;
  /** Those of the Service's own NLB. */
  listeners: Listener[];
}

/** The verdict's first diagnostic with one of these codes, as a result. */
function marked(
  { verdict }: Judged,
  codes: Diagnostic['code'][],
  about?: string | number,
): CheckResult | undefined {
  const isIt = ({ code, subject }: Diagnostic): boolean =>
    codes.includes(code) && (about === undefined || subject === String(about));
  const [fault, doubt] = [verdict.faults.find(isIt), verdict.warnings.find(isIt)];
  return fault ? fail(fault.message) : doubt && warning(doubt.message);
}

function groupsCalled({ securityGroups }: Judged, ids: string[]): string {
  const label = (id: string): string => {
    const name = groupWithId(securityGroups, id)?.name;
    return !name || name.startsWith('berth-') ? id : `${id} (${name})`;
  };
  return ids.map(label).join(', ');
}

function healthOf(judged: Judged, { backend, name }: Group): CheckResult | undefined {
  return (
    marked(judged, ['NoHealthyTarget', 'TargetsPending', 'SomeUnhealthy'], frontPortOf(backend)) ??
    marked(judged, ['MoveStalled'], name)
  );
}

/** The obstacles in one firewall, with the mark that the verdict gives to what follows from them. */
function obstructed(judged: Judged, group: Group, obstacles: Obstacle[]): CheckResult | undefined {
  const results = obstacles.flatMap((each) => {
    if (each.stops === 'unsure') return inconclusive(each.what);
    const mark = awaitsNodeRules(each, judged.closedGroups)
      ? marked(judged, ['NodeRulesPending'])
      : each.flow.isCheck
        ? healthOf(judged, group)
        : marked(judged, ['OutboundClosed', 'TargetsClosed'], frontPortOf(group.backend));
    return mark ? { ...mark, message: each.what } : [];
  });
  const found = worst(results);
  return found[0] && { ...found[0], message: uniq(found.map(({ message }) => message)).join('; ') };
}

/** Targets behind the same firewall share a parent. */
function targetGroupNode(judged: Judged, group: Group): PathNode {
  const { arn, name, backend, targetType, healthCheck } = group;
  const state = judged.reach.states.find(({ on }) => on.id === arn);
  const [failing, mark] = [new Set(state && failingTargets(state).map(targetLabel)), healthOf(judged, group)];
  const leaf = (target: RegisteredTarget): PathNode => {
    if (
      backend.service.isLocal &&
      target.state === 'unhealthy' &&
      state?.wanted.answering.has(target.id) === false
    ) {
      return pathNode(
        'health',
        targetLabel(target),
        skip('no ready pod on this node, and the traffic policy is Local'),
      );
    }
    const message = target.reason && isActive(target) ? `${target.state} (${target.reason})` : target.state;
    const counts =
      failing.has(targetLabel(target)) || (mark?.verdict === 'fail' && target.state === 'initial');
    const result =
      target.state === 'healthy' ? pass(message) : counts && mark ? { ...mark, message } : skip(message);
    return pathNode('health', targetLabel(target), result);
  };
  let rest = (group.targets ?? []).toSorted((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
  const firewalls = (judged.passages.find((each) => each.group.arn === arn)?.sets ?? []).map((set) => {
    const ids = new Set(set.ids);
    const behind = rest.filter((each) => isActive(each) && each.port === set.port && ids.has(each.id));
    rest = differenceBy(rest, behind, targetLabel);
    const own = judged.reach.obstacles
      .get(arn)
      ?.filter((each) => each.set === set && each.code === 'TargetsClosed');
    const result =
      obstructed(judged, group, own ?? []) ??
      pass(`admits ${flowsTo(group, set).map(describeFlow).join(' and ')}`);
    return pathNode(
      'target-firewall',
      `target firewall ${groupsCalled(judged, set.groups)}`,
      result,
      behind.map(leaf),
    );
  });
  const result =
    marked(judged, ['ZeroWeightDown'], name) ??
    marked(judged, ['NoUsableTarget', 'NoNodes', 'LastTargetsKept'], frontPortOf(backend)) ??
    (group.targets?.some(isActive) ? undefined : mark) ??
    (isWorkload(backend.service)
      ? pass(
          `${targetType} targets${backend.listenerPort ? ` of ${fullName(backend.service)}` : ''}, checked by ${describeCheck(healthCheck)}`,
        )
      : skip('empty, for the share of the invalid backends'));
  return pathNode('targets', `target group ${name}`, result, [...firewalls, ...rest.map(leaf)]);
}

/** A listener, with the load balancer's firewall in both directions and the listener's target groups. */
function listenerNode(
  judged: Judged,
  front: LoadBalancer,
  entrance: Entrance,
  result: CheckResult,
  groups: Group[],
): PathNode {
  const { protocol, port, servicePort } = entrance;
  const clients = listSome(uniq(admittedTo(entrance).flat())) || 'nobody';
  const flows = transportsOf(protocol).map((each) => describeFlow({ protocol: each, port }));
  const outbound = groups.map((group) =>
    obstructed(
      judged,
      group,
      judged.reach.obstacles.get(group.arn)?.filter(({ code }) => code === 'OutboundClosed') ?? [],
    ),
  );
  const firewall =
    front.securityGroups.length === 0
      ? pass('it has no security group, and so admits everybody')
      : (marked(
          judged,
          isClosed(entrance) ? ['ListenerClosed', 'NoClientRule'] : ['NoClientRule'],
          servicePort,
        ) ??
        compact(outbound)[0] ??
        pass(`admits ${flows.join(' and ')} from ${clients}`));
  return pathNode('listeners', `listener ${protocol}:${port}`, result, [
    pathNode(
      'load-balancer-firewall',
      `${kindOf(front)} firewall ${groupsCalled(judged, front.securityGroups)}`.trim(),
      firewall,
    ),
    ...groups.map((each) => targetGroupNode(judged, each)),
  ]);
}

const kindOf = ({ type }: LoadBalancer): string => (type === 'application' ? 'ALB' : 'NLB');

function loadBalancerNode(judged: Judged, front: LoadBalancer, next: PathNode[]): PathNode {
  const { name, state, scheme, subnetMappings } = front;
  const zones = subnetMappings.map(({ zone }) => zone).sort();
  const result =
    marked(judged, ['Provisioning', 'LoadBalancerFailed', 'Impaired'], name) ??
    pass(`${scheme}, ${state} in ${zones.join(', ')}`);
  return pathNode('load-balancer', `${kindOf(front)} ${name}`, result, next);
}

function ownNode(judged: Judged, loadBalancer: LoadBalancer): PathNode {
  const { intent, observed, plan, listeners, securityGroups } = judged;
  const firewall = compact(loadBalancer.securityGroups.map((id) => groupWithId(securityGroups, id)));
  const next = uniq((intent.ports ?? intent.workload.ports).map(({ port }) => port)).map((port) => {
    const [listener, fault] = [
      listeners.find((each) => each.port === port),
      marked(judged, ['NoListener'], port),
    ];
    if (!listener) return pathNode('listeners', `listener ${port}`, fault ?? skip('there is none'));
    const arns = listener.forward.map(({ targetGroup }) => targetGroup);
    const move = plan.waitingFor.find((each) =>
      each.move?.from.some(({ id = '' }) => arns.includes(id)),
    )?.move;
    const groups = [...arns, move?.to.id].flatMap(
      (id) => observed.targetGroups.find(({ arn }) => arn === id) ?? [],
    );
    const result =
      fault ??
      (move && marked(judged, ['Moving', 'MoveStalled'], move.to.name)) ??
      pass(`to ${groups[0]?.protocol ?? 'nothing'} on the targets`);
    const entrance = { ...listener, servicePort: port, loadBalancer, firewall, isStandby: false };
    return listenerNode(judged, loadBalancer, entrance, result, groups);
  });
  return loadBalancerNode(judged, loadBalancer, next);
}

function boundNode(judged: Judged, group: Group): PathNode {
  const { front, arn, name, backend } = group;
  const port = `port ${backend.servicePort}`;
  if (!front) {
    return pathNode(
      'load-balancer',
      port,
      marked(judged, ['TargetGroupUnused'], name) ?? skip(`no load balancer forwards to ${name}`),
    );
  }
  const next = judged.entrances
    .filter(({ targetGroup }) => targetGroup === arn)
    .map((entrance) => {
      const result = entrance.isStandby
        ? (marked(judged, ['Standby'], backend.servicePort) ?? skip('gives it the weight 0'))
        : pass(`to ${port} of the Service`);
      return listenerNode(judged, front, entrance, result, [group]);
    });
  return loadBalancerNode(judged, front, next.length > 0 ? next : [targetGroupNode(judged, group)]);
}

/** The branches under the Service: its load balancers, and its endpoints. */
export function drawPath(judged: Judged, vpcId: string): PathNode[] {
  const { intent, observed, backends, desired } = judged;
  const bound = observed.targetGroups.filter((each) => isBound(each) && each.care !== 'empty');
  const none = intent.isBoundAlone
    ? 'no target group is bound'
    : `there is none for this ${intent.owner.kind} in ${vpcId}`;
  const { moved } = observed;
  const shared = observed.targetGroups.filter(({ front }) => moved && front === moved);
  const lacksOwn = !observed.loadBalancer && !moved && (bound.length === 0 || !!desired);
  const ready = endpointsOf(workloadsOf(intent).flatMap((each) => stateOf(backends, each).slices)).filter(
    (each) => each.ready,
  );
  const count = new Set(ready.map(({ pod, address }) => pod ?? address)).size;
  return compact([
    lacksOwn &&
      pathNode('load-balancer', 'NLB', { ...(marked(judged, ['NotListed']) ?? skip('')), message: none }),
    observed.loadBalancer && ownNode(judged, observed.loadBalancer),
    moved &&
      loadBalancerNode(
        judged,
        moved,
        shared.map((each) => targetGroupNode(judged, each)),
      ),
    ...bound.map((each) => boundNode(judged, each)),
    pathNode('endpoints', 'endpoints', marked(judged, ['NoReadyPod', 'NoPods']) ?? pass(`${count} ready`)),
  ]);
}
