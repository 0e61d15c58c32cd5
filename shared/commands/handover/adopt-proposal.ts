import { compact, uniq } from 'es-toolkit';
import { counted } from '../../core/text.ts';
import { MAX_TAGS } from '../../core/user-tags.ts';
import { carriesTraffic, hasNoGroups, MAX_LISTENERS } from '../../model/aws.ts';
import { EVERYONE, parseCidr } from '../../model/cidr.ts';
import type { NodeRules } from '../../model/desired.ts';
import { addresseeOf } from '../../model/handover.ts';
import type { Service } from '../../model/kubernetes.ts';
import { ownerFor } from '../../model/names.ts';
import { CONTROLLER_NAMES, type Origin, originTag, type Peer } from '../../model/origin.ts';
import { wantsLoadBalancer, READINESS_GATE } from '../../model/service.ts';
import { TAG } from '../../model/tags.ts';
import { readAdmissions, readSubnetRanges } from '../../node-rules/read-senders.ts';
import { assess } from '../../engine/assess.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import type { Balancer } from '../../model/resources.ts';
import { preservesClientIp } from '../../annotations/attributes.ts';
import type { ServiceConfig } from '../../sources/service/config.ts';
import { combinedError, parseService } from '../../sources/service/parse.ts';
import { isLocal } from '../../targets/wanted.ts';
import { TYPE } from './annotations.ts';
import { withTags } from './as-adopted.ts';
import { checkFeatures, findPeer } from './candidates.ts';
import { compare } from './differences.ts';
import type { Proposal } from './drive.ts';
import { CONTROLLER_GATE, hasGate } from './gates.ts';
import { type Nlb, readNlb, readProtection } from './nlb.ts';
import { placeRules, readPeersRules } from './node-rules.ts';
import { listResources, refuse, resumption } from './proposal.ts';
import { checkToRemember } from './provider.ts';
import { berthsTags, type Owners, partsOf, planTagsForBerth } from './tags.ts';

const MAX_TAG_VALUE = 256;

/** Whom the other controller admits by default, if that is not everybody. For an internal NLB it may be the VPC. */
function defaultSources(
  nlb: Nlb,
  config: ServiceConfig,
  peers: NodeRules,
  subnets: string[],
): string[] | undefined {
  if (config.sources.length > 0 || config.values.securityGroups) return undefined;
  const seesClients = config.listeners.some(({ targetGroup }) =>
    preservesClientIp(targetGroup, targetGroup.attributes),
  );
  const ofClients = [...peers.values()]
    .flat()
    .filter(
      (rule) =>
        seesClients &&
        !subnets.includes(rule.source) &&
        nlb.paths.some(({ targetGroup }) => carriesTraffic(targetGroup, rule)),
    );
  const rules = hasNoGroups(nlb.loadBalancer) ? ofClients : (nlb.frontGroup?.ingress ?? []);
  const sources = uniq(rules.flatMap(({ source }) => parseCidr(source) ?? []));
  return sources.length > 0 && !sources.some((each) => EVERYONE.includes(each)) ? sources : undefined;
}

function originFor(service: Service, { paths }: Nlb, peer: Peer, sources: string[] | undefined): Origin {
  const check =
    peer === 'cloud-provider' && paths[0]
      ? checkToRemember(service, paths[0].targetGroup.healthCheck)
      : undefined;
  const origin = { controller: peer, class: service.spec.loadBalancerClass, check };
  return (originTag({ ...origin, sources })[TAG.adoptedFrom] ?? '').length > MAX_TAG_VALUE
    ? origin
    : { ...origin, sources };
}

function checkRoom(nlb: Nlb, owners: Owners, isGated: boolean): void {
  const full = partsOf(nlb).find(
    (part) => Object.keys({ ...part.tags, ...berthsTags(part, owners, '') }).length > MAX_TAGS,
  );
  if (full) {
    refuse(
      `${full.on.name} has no room for berth's tags beside its own: AWS allows ${MAX_TAGS}. Remove some first.`,
    );
  }
  const needed = nlb.paths.length * 2;
  if (isGated && needed > MAX_LISTENERS) {
    refuse(
      `Its pods have readiness gates, so the adoption needs ${needed} listeners, and AWS allows ${MAX_LISTENERS}. Roll the pods without the gate first.`,
    );
  }
}

function notesOn(service: Service, nlb: Nlb, peer: Peer, isGated: boolean): string[] {
  const isUdpOnNodes = nlb.paths.some(
    ({ targetGroup }) => targetGroup.protocol === 'UDP' && targetGroup.targetType === 'instance',
  );
  return compact([
    isGated && `New pods get no readiness gate until their template lists ${READINESS_GATE}.`,
    peer === 'load-balancer-controller' &&
      hasNoGroups(nlb.loadBalancer) &&
      `It takes over ten minutes, because ${CONTROLLER_NAMES[peer]} remembers its rules for that long.`,
    isLocal(service) &&
      isUdpOnNodes &&
      'Its UDP ports have no health check while the class changes. If the command dies in that moment, run it again at once.',
  ]);
}

/** Reads only. Resolves to undefined if the Service is berth's already, and fails if it cannot be adopted. */
export async function proposeAdoption(
  snapshot: ClusterSnapshot,
  service: Service,
  balancers: () => Promise<Balancer[]>,
): Promise<Proposal | undefined> {
  const { settings, cluster, inventory } = snapshot;
  const { loadBalancerClass } = settings;
  const manifest = (peer: Peer): string[] => [
    `spec.loadBalancerClass: ${loadBalancerClass}`,
    ...(peer === 'cloud-provider' ? [`${TYPE}: external`] : []),
  ];
  if (service.handover) {
    const resumed = resumption(service, service.handover);
    if (resumed.record.verb !== 'adopt') {
      refuse('It is being handed back. Finish that with "berth hand-back" first.');
    }
    if (resumed.record.addressee !== addresseeOf(settings)) {
      refuse(
        'Its adoption was begun with another --cluster-name, --vpc-id or --load-balancer-class. Use the same.',
      );
    }
    // Until the first change, the Service is checked afresh: it may have been edited since.
    const { annotations, checks, origin } = resumed.record;
    const hasBegun =
      Object.keys({ ...annotations, ...checks }).length > 0 || wantsLoadBalancer(service, settings);
    if (hasBegun) return { ...resumed, manifest: manifest(origin.controller) };
  }
  if (wantsLoadBalancer(service, settings)) return undefined;

  const [{ id: arn }, peer] = findPeer(service, await balancers(), cluster.name, settings.vpcId);
  const nlb = await readNlb(inventory, arn, service);
  await checkFeatures(snapshot, service, nlb, peer);
  const parsed = parseService({ ...service, spec: { ...service.spec, loadBalancerClass } }, settings);
  if (!parsed.config) refuse(`berth would find it Invalid: ${combinedError(parsed).message}`);
  const [kept] = (await inventory.owned(ownerFor(service, cluster))).loadBalancers;
  if (kept) refuse(`berth has another NLB for a Service of this name, ${kept.name}. Delete that first.`);

  const peers = await readPeersRules(snapshot, service, nlb, peer);
  const subnets = await readSubnetRanges(snapshot, nlb.loadBalancer);
  const origin = originFor(service, nlb, peer, defaultSources(nlb, parsed.config, peers, subnets));
  const owners = { service, cluster, origin };
  const isGated =
    peer === 'load-balancer-controller' && (await hasGate(cluster.kube, service, CONTROLLER_GATE));
  checkRoom(nlb, owners, isGated);

  const adopted = await withTags(snapshot, planTagsForBerth(nlb, owners, loadBalancerClass));
  const { desired, refusal, plan, warnings } = await assess(adopted, parsed);
  if (!desired) refuse(`berth could not serve it with this NLB: ${refusal?.message}`);
  const unadmitted = warnings.find(({ code }) => code === 'NoNodeSecurityGroup');
  if (unadmitted) refuse(unadmitted.message);
  const admissions = await readAdmissions(
    adopted,
    parsed,
    await adopted.inventory.owned(ownerFor(service, cluster)),
  );
  const required = await placeRules(adopted, service, admissions);
  const { conflicts, differences } = await compare(snapshot, nlb, desired, plan, {
    required,
    peers,
    subnets,
  });
  if (conflicts.length > 0) refuse(conflicts.join(' '));

  const rules = [...peers].map(([id, some]) => `${counted(some.length, 'rule')} in ${id}`);
  return {
    service,
    record: {
      verb: 'adopt',
      loadBalancerArn: arn,
      addressee: addresseeOf(settings),
      hostname: nlb.loadBalancer.dnsName,
      origin,
      protects: !(await readProtection(inventory, arn)),
      annotations: {},
      checks: {},
    },
    resources: [...listResources(nlb), ...rules],
    differences,
    manifest: manifest(peer),
    notes: [...warnings.map(({ message }) => message), ...notesOn(service, nlb, peer, isGated)],
  };
}
