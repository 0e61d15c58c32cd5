import { once } from 'es-toolkit';
import { unlessGone } from '../aws/call.ts';
import type { EksAccess } from '../aws/eks.ts';
import type { Inventory } from '../aws/inventory.ts';
import { isProtected } from '../aws/resources.ts';
import type { Settings } from '../core/settings.ts';
import type { Service } from '../model/kubernetes.ts';
import { fullName } from '../model/service.ts';
import { TAG } from '../model/tags.ts';
import { evidenceOfClusterGone } from '../observe/evidence.ts';
import type { ClusterSnapshot } from '../observe/snapshot.ts';
import { CONTROLLER_FINALIZER, FOREIGN_TAG, isProviderName, providerName } from '../ownership/controllers.ts';
import type { Evidence } from '../ownership/decide.ts';
import {
  afterUsers,
  decideAfterObservation,
  type Finding,
  type FindingStatus,
  markable,
} from '../ownership/findings.ts';
import { balancerNameIn } from '../ownership/provider-rules.ts';
import { balancersIn, type ResourceSet } from '../ownership/resources.ts';

/** What is known of the named cluster. */
export type ClusterState =
  | { kind: 'live'; snapshot: ClusterSnapshot; services: Service[]; doubt: () => Promise<string | undefined> }
  | { kind: 'deleting'; arn: string }
  /** `witnessed` is its ARN, if this run has EKS's word of its deletion. */
  | { kind: 'silent'; unknownToEks: boolean; witnessed?: string };

export interface SweepContext {
  settings: Settings;
  inventory: Inventory;
  eks: EksAccess;
  standing: ClusterState;
}

function keep(resourceSet: ResourceSet, status: FindingStatus, why: string): Finding {
  return { ...resourceSet, status, decision: { action: 'keep', why } };
}

/** The Service that keeps a lot. One of the same name does, whatever its type, class or uid. */
export function ownerOf(resourceSet: ResourceSet, services: Service[]): Service | undefined {
  if (resourceSet.service) return services.find((each) => fullName(each) === resourceSet.service);
  if (resourceSet.maker === 'load-balancer-controller') {
    return services.find(({ finalizers }) => finalizers.includes(CONTROLLER_FINALIZER));
  }
  const names = resourceSet.resources.flatMap((each) => (each.kind === 'rule' && balancerNameIn(each)) || []);
  return services.find(({ uid }) => names.includes(providerName(uid)));
}

/** Points out a load balancer that is kept only for the name, which a person may know to be spare. */
function describeUse(resourceSet: ResourceSet, owner: Service): string {
  const spare = balancersIn(resourceSet.resources).find(({ name, dnsName }) =>
    isProviderName(name)
      ? name !== providerName(owner.uid)
      : owner.hostname && owner.hostname.toLowerCase() !== dnsName,
  );
  const exists = `Service ${fullName(owner)} exists`;
  return spare ? `${exists}, though it does not seem to use ${spare.name}; check that one by hand` : exists;
}

function describeAbsence({ service, maker }: ResourceSet): string {
  if (service) return `the cluster answers that Service ${service} does not exist`;
  return maker === 'cloud-provider'
    ? 'no load balancer that stays needs it'
    : 'no Service, and no load balancer that stays, uses this shared backend group';
}

/** A running target that is no node of this cluster may be one of a second cluster of the same name. */
async function strangerBehind(
  { resources }: ResourceSet,
  snapshot: ClusterSnapshot,
): Promise<string | undefined> {
  const { inventory } = snapshot;
  const ids = balancersIn(resources).flatMap(({ instances }) => instances);
  for (const { id } of resources.filter(({ kind }) => kind === 'target-group')) {
    const targets = (await unlessGone(inventory.targets(id))) ?? [];
    ids.push(...targets.filter(({ state }) => state !== 'draining').map((target) => target.id));
  }
  const nodes = new Set((await snapshot.nodes()).map(({ instanceId }) => instanceId));
  const strangers = await inventory.instances(ids.filter((id) => id.startsWith('i-') && !nodes.has(id)));
  return [...strangers.values()].find(({ state }) => state === 'running')?.id;
}

/** The ARN that an earlier sweep recorded on the whole lot while EKS was deleting that cluster. */
export function recordedArn(resourceSet: ResourceSet): string | undefined {
  const arns = new Set(markable(resourceSet).map(({ tags }) => tags[FOREIGN_TAG.deletedCluster]));
  return arns.size === 1 ? [...arns][0] : undefined;
}

/** What becomes of other controllers' lots. It writes nothing. */
export async function decideForeign(resourceSets: ResourceSet[], context: SweepContext): Promise<Finding[]> {
  const { settings, inventory, eks, standing } = context;
  const { clusterName: name, graceSeconds, includeForeign } = settings;
  const recorded = resourceSets.map(recordedArn).find(Boolean);
  const deleted =
    standing.kind === 'deleting' ? standing.arn : standing.kind === 'silent' ? standing.witnessed : undefined;
  const arn = deleted ?? recorded;
  const deletedCluster = { name, uid: '', arn };
  const clusterGone = once(() => evidenceOfClusterGone(deletedCluster, undefined, eks));

  const weigh = async (resourceSet: ResourceSet): Promise<Evidence> => {
    if (standing.kind === 'deleting') return { weight: 'sighting', text: `EKS is deleting ${standing.arn}` };
    if (standing.kind === 'silent') {
      if (arn && (deleted || markable(resourceSet).length === 0 || recordedArn(resourceSet) === arn)) {
        return clusterGone();
      }
      const text = standing.unknownToEks
        ? `EKS has no cluster ${name}, but no sweep saw it being deleted, and the name alone proves nothing; if it is gone, run berth teardown`
        : 'the cluster does not answer; if it is gone, run berth teardown';
      return { weight: 'none', text };
    }
    const doubt = await standing.doubt();
    if (doubt) return { weight: 'none', text: doubt };
    const stranger = await strangerBehind(resourceSet, standing.snapshot);
    return stranger
      ? {
          weight: 'none',
          text: `its Service is not in this cluster, but its target ${stranger} is running and is not a node of this cluster either`,
        }
      : { weight: 'sighting', text: describeAbsence(resourceSet) };
  };

  const judge = async (resourceSet: ResourceSet): Promise<Finding> => {
    if (resourceSet.exemption) return keep(resourceSet, 'kept', resourceSet.exemption);
    const owner = standing.kind === 'live' ? ownerOf(resourceSet, standing.services) : undefined;
    if (owner) return keep(resourceSet, 'in-use', describeUse(resourceSet, owner));
    if (resourceSet.resources.some(({ tags }) => TAG.retained in tags)) {
      return keep(resourceSet, 'kept', `it is tagged ${TAG.retained}`);
    }
    const { weight, text } = await weigh(resourceSet);
    if (await isProtected(inventory.aws, resourceSet.resources)) {
      return keep(resourceSet, 'kept', 'deletion protection is on');
    }
    if (weight === 'none') return keep(resourceSet, 'unknown', text);
    if (resourceSet.maker === 'auto-mode') {
      return keep(resourceSet, 'orphaned', `${text}; berth only reports what EKS Auto Mode made`);
    }
    if (!includeForeign) return keep(resourceSet, 'orphaned', text);

    const decision = decideAfterObservation(resourceSet, text, inventory.aws.clock.now(), graceSeconds);
    // A deletion can fail, so it counts as the first sighting but never as the second.
    const early = standing.kind === 'deleting' && decision.action === 'delete';
    const finding: Finding = {
      ...resourceSet,
      status: 'orphaned',
      decision: early ? { action: 'wait', why: text } : decision,
    };
    return standing.kind === 'live' ? finding : { ...finding, deletedCluster };
  };

  // What a load balancer in use relies on is settled without a single call.
  const findings: Finding[] = [];
  const inUse = new Set<string>();
  for (const resourceSet of resourceSets.toSorted(
    (a, b) => Number(a.users.length > 0) - Number(b.users.length > 0),
  )) {
    const finding = resourceSet.users.some(({ id }) => inUse.has(id))
      ? keep(resourceSet, 'in-use', 'a load balancer that stays needs it')
      : await judge(resourceSet);
    if (finding.status === 'in-use' || finding.status === 'kept') {
      for (const { id } of resourceSet.resources) inUse.add(id);
    }
    findings.push(finding);
  }
  return afterUsers(findings);
}
