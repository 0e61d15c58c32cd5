import { listListeners } from '../aws/listeners.ts';
import { isIpv6 } from '../model/cidr.ts';
import type { Listener, LoadBalancer, ObservedGroup } from '../model/cloud.ts';
import { transportsOf } from '../model/ingress.ts';
import type { Service } from '../model/objects.ts';
import { fullName, isReady, READY_CONDITION } from '../model/service.ts';
import { describeStep, some } from '../model/steps.ts';
import { assess, type Assessment } from './assess.ts';
import { describeFlow, peersOf } from './firewalls.ts';
import { hop, judge, type Hop, type Judgement } from './hops.ts';
import { groupsCalled, ingressOf, outboundFault, targetGroupHop, type Scene } from './path-targets.ts';
import { readPeers } from './peers.ts';
import type { View } from './view.ts';

/** Follows a wanted Service from its status to its targets, as AWS has them now. */

const MOST_STEPS_TOLD = 5;

function judgeStatus(service: Service, loadBalancer: LoadBalancer | undefined): Judgement {
  const { ready, hostname } = service;
  if (!ready) {
    return judge('fail', `It has no ${READY_CONDITION} condition yet. If that lasts, run "berth doctor".`);
  }
  if (!isReady(service)) return judge('fail', `${ready.reason}: ${ready.message}`);
  if (!hostname) return judge('fail', 'Its status has no hostname.');
  return loadBalancer && loadBalancer.dnsName !== hostname
    ? judge('fail', `Its status names ${hostname}, but its NLB is at ${loadBalancer.dnsName}.`)
    : judge('pass', hostname);
}

function judgeLoadBalancer({ state, stateReason, scheme, placements }: LoadBalancer): Judgement {
  const message = `${scheme}, ${state} in ${placements
    .map(({ zone }) => zone)
    .sort()
    .join(', ')}`;
  // An impaired NLB routes traffic, but cannot scale.
  const verdict = state === 'active' ? 'pass' : state === 'active_impaired' ? 'warn' : 'fail';
  return judge(verdict, stateReason ? `${message}: ${stateReason}` : message);
}

/** The NLB's groups, inbound from the clients and outbound to the targets. Also says whom they admit. */
function frontFirewall(
  scene: Scene,
  { protocol, port }: Listener,
  group: ObservedGroup | undefined,
): [Hop, string[]] {
  const { securityGroups: ids, ipAddressType } = scene.loadBalancer;
  const rules = ingressOf(scene, ids);
  const usable = (source: string): boolean => ipAddressType !== 'ipv4' || !isIpv6(source);
  const flows = transportsOf(protocol).map((transport) => ({ protocol: transport, port }));
  const clients = [...new Set(flows.flatMap((flow) => peersOf(rules, flow)).filter(usable))];
  const closed = flows.flatMap((flow) => {
    const admitted = peersOf(rules, flow).filter(usable);
    const missing = peersOf(scene.desired?.securityGroup?.ingress ?? [], flow).filter(
      (each) => !admitted.includes(each),
    );
    if (missing.length > 0) return `no rule admits ${describeFlow(flow)} from ${some(missing)}`;
    return admitted.length === 0 ? `no rule admits ${describeFlow(flow)}` : [];
  });
  const open = judge('pass', `admits ${flows.map(describeFlow).join(' and ')} from ${some(clients)}`);
  const judgement =
    ids.length === 0
      ? judge('pass', 'it has no security group, and so admits everybody')
      : closed.length > 0
        ? judge('fail', closed.join('; '))
        : ((group && outboundFault(scene, group)) ?? open);
  return [
    hop('load-balancer-firewall', `NLB firewall ${groupsCalled(scene, ids)}`.trim(), judgement),
    clients,
  ];
}

function judgeListener(scene: Scene, listener: Listener, group: ObservedGroup | undefined): Judgement {
  const { port, protocol, targetGroupArn } = listener;
  const want = scene.desired?.listeners.find((each) => each.port === port);
  const unserved = scene.service.spec.ports.find(
    (each) => each.port === port && !transportsOf(protocol).includes(each.protocol.toLowerCase()),
  );
  if (unserved || (want && want.protocol !== protocol)) {
    return judge('fail', `the Service asks for ${want?.protocol ?? unserved?.protocol}`);
  }
  if (!group) {
    return judge(
      'fail',
      `forwards to ${targetGroupArn ?? 'no single target group'}, not to a group of this Service`,
    );
  }
  if (want && want.group.name !== group.name) return judge('fail', `should forward to ${want.group.name}`);
  return judge('pass', `to ${group.protocol} on the targets`);
}

function listenerHop(scene: Scene, port: number, listener: Listener | undefined): Hop {
  if (!listener) return hop('listeners', `listener ${port}`, judge('fail', 'there is none'));
  const group = scene.observed.targetGroups.find(({ arn }) => arn === listener.targetGroupArn);
  const [firewall, clients] = frontFirewall(scene, listener, group);
  return hop('listeners', `listener ${listener.protocol}:${port}`, judgeListener(scene, listener, group), [
    firewall,
    ...(group ? [targetGroupHop(scene, group, clients)] : []),
  ]);
}

/** kube-proxy passes its health check with no pod behind it, so healthy nodes do not show this. */
function judgeEndpoints({ backends }: Assessment): Judgement {
  const ready = backends.slices.flatMap(({ endpoints }) => endpoints.filter((each) => each.ready));
  const count = new Set(ready.map(({ pod, address }) => pod ?? address)).size;
  return count > 0
    ? judge('pass', `${count} ready`)
    : judge('warn', "No endpoint is ready, so nothing answers. Check the Service's selector and its pods.");
}

function judgeDrift({ ready }: Service, { refusal, steps, lacks }: Assessment): Judgement {
  if (refusal) {
    return ready?.message === refusal.message
      ? judge('skip', 'Not checked while berth refuses the Service.')
      : judge('fail', refusal.message);
  }
  const changes = [
    ...(lacks.backendGroup ? ["create the cluster's backend security group"] : []),
    ...(lacks.rulesIn.length > 0 ? [`add its node rules to ${some(lacks.rulesIn.toSorted())}`] : []),
    ...steps.map(describeStep),
  ];
  if (changes.length === 0) return judge('pass', 'AWS holds what the Service asks for.');
  const more = changes.length > MOST_STEPS_TOLD ? `; and ${changes.length - MOST_STEPS_TOLD} more` : '';
  const aboutTags = steps.some(
    (step) => step.kind === 'untag' && step.keys.some((key) => !key.startsWith('berth/')),
  )
    ? ' If the controller has default tags, pass the same with --default-tags.'
    : '';
  return judge(
    'fail',
    `berth has yet to ${changes.slice(0, MOST_STEPS_TOLD).join('; ')}${more}.${aboutTags}`,
  );
}

export interface Path {
  root: Hop;
  assessment: Assessment;
}

export async function followPath(view: View, service: Service): Promise<Path> {
  const { inventory } = view;
  const assessment = await assess(view, service);
  const { observed, backends } = assessment;
  const { loadBalancer } = observed;
  const path = (...next: Hop[]): Path => ({
    assessment,
    root: hop('status', fullName(service), judgeStatus(service, loadBalancer), next),
  });
  const endpoints = hop('endpoints', 'endpoints', judgeEndpoints(assessment));
  const drift = hop('drift', 'drift', judgeDrift(service, assessment));
  if (!loadBalancer) {
    const none = hop(
      'load-balancer',
      'NLB',
      judge('fail', `there is none for this Service in ${inventory.aws.vpcId}`),
    );
    return path(none, endpoints, ...(assessment.refusal ? [drift] : []));
  }

  // An invalid Service keeps serving as it was, but `assess` has no use for its listeners.
  const [listeners, securityGroups, subnets] = await Promise.all([
    loadBalancer.listeners ?? listListeners(inventory.aws, loadBalancer.arn),
    inventory.securityGroups(),
    inventory.freshSubnets(),
  ]);
  const peers = await readPeers(view, observed.targetGroups, backends.slices, subnets);
  const scene = { ...assessment, service, loadBalancer, securityGroups, subnets, peers };
  const ports = [...new Set(service.spec.ports.map(({ port }) => port))];
  const next = ports.map((port) =>
    listenerHop(
      scene,
      port,
      listeners.find((each) => each.port === port),
    ),
  );
  return path(
    hop('load-balancer', `NLB ${loadBalancer.name}`, judgeLoadBalancer(loadBalancer), next),
    endpoints,
    drift,
  );
}
