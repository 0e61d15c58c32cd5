import { compact } from 'es-toolkit';
import { Failure } from '../../core/failure.ts';
import type { Scheme } from '../../model/aws.ts';
import { describeStep } from '../../model/describe.ts';
import { findTargetGroup } from '../../model/desired.ts';
import { addresseeOf } from '../../model/handover.ts';
import type { Service } from '../../model/kubernetes.ts';
import { CONTROLLER_NAMES, type Origin, originOf } from '../../model/origin.ts';
import {
  namesTargetGroups,
  READINESS_GATE,
  TARGET_GROUPS_ANNOTATION,
  wantsLoadBalancer,
} from '../../model/service.ts';
import { assess } from '../../engine/assess.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { providerName } from '../../peers/cloud-provider.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import type { ServiceConfig } from '../../sources/service/config.ts';
import { parseService } from '../../sources/service/parse.ts';
import { type Overrides, TARGET_TYPE, TYPE } from './annotations.ts';
import { controllerRunsSince } from './bindings.ts';
import type { Proposal } from './drive.ts';
import { hasGate } from './gates.ts';
import { planCheck } from './health-checks.ts';
import { type Path, readNlb } from './nlb.ts';
import { listResources, refuse, resumption } from './proposal.ts';
import { providersCheck } from './provider.ts';

/** What AWS Load Balancer Controller must be told, because its defaults may differ from what the NLB is. */
export function statedForController(
  annotations: Record<string, string | null>,
  origin: Origin,
  scheme: Scheme,
  paths: Path[],
): Overrides {
  const isTyped = annotations[TYPE] === 'nlb-ip';
  const hasScheme = annotations[ANNOTATIONS.scheme.name] ?? annotations[ANNOTATIONS.internal.name];
  return {
    ...(!hasScheme && { [ANNOTATIONS.scheme.name]: scheme }),
    ...(!isTyped && { [TARGET_TYPE]: paths[0]?.targetGroup.targetType ?? 'instance' }),
    ...(!isTyped && !origin.class && { [TYPE]: 'external' }),
  };
}

/** What the Service has gained under berth that the other controller would break. */
function whyPeerCannot(
  origin: Origin,
  { spec }: Service,
  { values, targetType, listeners }: ServiceConfig,
): string | undefined {
  const named = (field: keyof typeof values): string | undefined =>
    values[field] === undefined
      ? undefined
      : `would ignore ${ANNOTATIONS[field].name}, and let more clients in`;
  if (origin.controller === 'load-balancer-controller') {
    const shares = listeners.some(({ protocol }) => protocol === 'TCP_UDP') && !values.tcpUdpListener;
    return shares ? `serves TCP and UDP on one port only with ${ANNOTATIONS.tcpUdpListener.name}` : undefined;
  }
  if (targetType === 'ip') return 'has no IP targets';
  if (new Set(spec.ports.map(({ protocol }) => protocol)).size > 1) {
    return 'does not serve TCP and UDP in one Service';
  }
  return named('securityGroups') ?? named('prefixLists');
}

async function notesFor(
  { cluster: { kube } }: ClusterSnapshot,
  service: Service,
  origin: Origin,
): Promise<string[]> {
  const name = CONTROLLER_NAMES[origin.controller];
  const since =
    origin.controller === 'load-balancer-controller' ? await controllerRunsSince(kube) : 'stopped';
  return compact([
    since === undefined &&
      `Stop ${name} first, and start it afterwards. It remembers tags for 20 minutes, and would make a second NLB. ` +
        'berth finds no lease of it, and so cannot tell whether it is running.',
    typeof since === 'number' &&
      `${name} is running, and remembers tags for 20 minutes. Stop it first, or restart it when asked, or the hand-back waits that long.`,
    (await hasGate(kube, service, READINESS_GATE)) &&
      `Remove the readiness gate ${READINESS_GATE} from the pod template: nothing will open it on new pods.`,
  ]);
}

/** Reads only. Resolves to undefined if berth does not hold the Service, and fails if it cannot be handed back. */
export async function proposeHandBack(
  snapshot: ClusterSnapshot,
  service: Service,
): Promise<Proposal | undefined> {
  const { settings, inventory } = snapshot;
  if (service.terminating) refuse('It is being deleted.');
  if (service.handover) {
    const resumed = resumption(service, service.handover);
    const notes =
      resumed.record.verb === 'adopt' ? await notesFor(snapshot, service, resumed.record.origin) : [];
    return { ...resumed, notes: [...resumed.notes, ...notes] };
  }
  if (!wantsLoadBalancer(service, settings)) return undefined;

  const parsed = parseService(service, settings);
  const { observed, desired, refusal } = await assess(snapshot, parsed);
  const origin = observed.loadBalancer && originOf(observed.loadBalancer.tags);
  if (!observed.loadBalancer || !origin) {
    throw new Failure(
      'blocked',
      'It has no NLB that berth adopted, so there is no controller to give one back to.',
    );
  }
  const peer = CONTROLLER_NAMES[origin.controller];
  if (!desired || !parsed.config) {
    refuse(`Mend it first, because ${peer} would apply it as it is: ${refusal?.message}`);
  }
  if (namesTargetGroups(service)) {
    refuse(`Remove ${TARGET_GROUPS_ANNOTATION} first: ${peer} would not fill those target groups.`);
  }
  const { config } = parsed;
  const cannot = whyPeerCannot(origin, service, config);
  if (cannot) refuse(`Undo the edit first: ${peer} ${cannot}.`);

  const nlb = await readNlb(inventory, observed.loadBalancer.arn, service);
  const { loadBalancer, paths } = nlb;
  const toProvider = origin.controller === 'cloud-provider';
  if (toProvider && loadBalancer.name !== providerName(service.uid)) {
    refuse(
      'The Service has been made anew since its adoption, and the cloud provider finds an NLB by the uid.',
    );
  }
  const isBuilt = desired.targetGroups.every((each) => {
    const found = findTargetGroup(observed.targetGroups, each);
    return paths.some(({ targetGroup }) => targetGroup.arn === found?.arn);
  });
  if (!isBuilt) {
    refuse(
      'An edit of its ports or targets is under way. Wait until "berth validate" passes, or undo the edit.',
    );
  }

  const stated = toProvider
    ? { [TYPE]: 'nlb' }
    : statedForController(service.annotations, origin, loadBalancer.scheme, paths);
  const checks = toProvider
    ? paths.flatMap(({ targetGroup }) =>
        planCheck(targetGroup, providersCheck(service, config, origin, targetGroup.healthCheck)),
      )
    : [];
  return {
    service,
    record: {
      verb: 'hand-back',
      loadBalancerArn: loadBalancer.arn,
      addressee: addresseeOf(settings),
      hostname: loadBalancer.dnsName,
      origin,
      protects: false,
      annotations: {},
      checks: {},
    },
    resources: listResources(nlb),
    differences: checks.map(describeStep),
    manifest: [
      origin.class ? `spec.loadBalancerClass: ${origin.class}` : 'spec.loadBalancerClass: remove the line',
      ...Object.entries(stated).flatMap(([name, value]) =>
        service.annotations[name] === value ? [] : `${name}: ${value}`,
      ),
    ],
    notes: await notesFor(snapshot, service, origin),
  };
}
