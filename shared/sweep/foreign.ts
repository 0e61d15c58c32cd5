import { unlessGone } from '../aws/call.ts';
import type { EksAccess } from '../aws/eks.ts';
import { isProtected } from '../aws/estate.ts';
import type { Inventory } from '../aws/inventory.ts';
import { evidenceOfClusterGone } from '../cluster.ts';
import type { View } from '../inspect/view.ts';
import { balancersIn, type Lot } from '../model/estate.ts';
import { afterUsers, fateOfSighting, markable, type Finding, type Status } from '../model/findings.ts';
import { CONTROLLER_FINALIZER, FOREIGN_TAG, isProviderName, providerName } from '../model/makers.ts';
import type { Service } from '../model/objects.ts';
import { balancerNameIn } from '../model/provider-rules.ts';
import type { Evidence } from '../model/retirement.ts';
import { fullName } from '../model/service.ts';
import type { Settings } from '../model/settings.ts';
import { TAG } from '../model/tags.ts';
import { once } from '../once.ts';

/** What is known of the named cluster. */
export type Standing =
  | { kind: 'live'; view: View; services: Service[]; doubt: () => Promise<string | undefined> }
  | { kind: 'deleting'; arn: string }
  /** `witnessed` is its ARN, if this run has EKS's word of its deletion. */
  | { kind: 'silent'; unknownToEks: boolean; witnessed?: string };

export interface Court {
  settings: Settings;
  inventory: Inventory;
  eks: EksAccess;
  standing: Standing;
}

function keep(lot: Lot, status: Status, why: string): Finding {
  return { ...lot, status, fate: { action: 'keep', why } };
}

/** The Service that keeps a lot. One of the same name does, whatever its type, class or uid. */
export function ownerOf(lot: Lot, services: Service[]): Service | undefined {
  if (lot.service) return services.find((each) => fullName(each) === lot.service);
  if (lot.maker === 'load-balancer-controller') {
    return services.find(({ finalizers }) => finalizers.includes(CONTROLLER_FINALIZER));
  }
  const names = lot.resources.flatMap((each) => (each.kind === 'rule' && balancerNameIn(each)) || []);
  return services.find(({ uid }) => names.includes(providerName(uid)));
}

/** Points out a load balancer that is kept only for the name, which a person may know to be spare. */
function describeUse(lot: Lot, owner: Service): string {
  const spare = balancersIn(lot.resources).find(({ name, dnsName }) =>
    isProviderName(name)
      ? name !== providerName(owner.uid)
      : owner.hostname && owner.hostname.toLowerCase() !== dnsName,
  );
  const exists = `Service ${fullName(owner)} exists`;
  return spare ? `${exists}, though it does not seem to use ${spare.name}; check that one by hand` : exists;
}

function describeAbsence({ service, maker }: Lot): string {
  if (service) return `the cluster answers that Service ${service} does not exist`;
  return maker === 'cloud-provider'
    ? 'no load balancer that stays needs it'
    : 'no Service, and no load balancer that stays, uses this shared backend group';
}

/** A running target that is no node of this cluster may be one of a second cluster of the same name. */
async function strangerBehind({ resources }: Lot, view: View): Promise<string | undefined> {
  const { inventory } = view;
  const ids = balancersIn(resources).flatMap(({ instances }) => instances);
  for (const { id } of resources.filter(({ kind }) => kind === 'target-group')) {
    const targets = (await unlessGone(inventory.targets(id))) ?? [];
    ids.push(...targets.filter(({ state }) => state !== 'draining').map((target) => target.id));
  }
  const nodes = new Set((await view.nodes()).map(({ instanceId }) => instanceId));
  const strangers = await inventory.instances(ids.filter((id) => id.startsWith('i-') && !nodes.has(id)));
  return [...strangers.values()].find(({ state }) => state === 'running')?.id;
}

/** The ARN that an earlier sweep recorded on the whole lot while EKS was deleting that cluster. */
export function recordedArn(lot: Lot): string | undefined {
  const arns = new Set(markable(lot).map(({ tags }) => tags[FOREIGN_TAG.deletedCluster]));
  return arns.size === 1 ? [...arns][0] : undefined;
}

/** What becomes of other controllers' lots. It writes nothing. */
export async function judgeForeign(lots: Lot[], court: Court): Promise<Finding[]> {
  const { settings, inventory, eks, standing } = court;
  const { clusterName: name, graceSeconds, includeForeign } = settings;
  const recorded = lots.map(recordedArn).find(Boolean);
  const deleted =
    standing.kind === 'deleting' ? standing.arn : standing.kind === 'silent' ? standing.witnessed : undefined;
  const arn = deleted ?? recorded;
  const former = { name, uid: '', arn };
  const clusterGone = once(() => evidenceOfClusterGone(former, undefined, eks));

  const weigh = async (lot: Lot): Promise<Evidence> => {
    if (standing.kind === 'deleting') return { weight: 'sighting', text: `EKS is deleting ${standing.arn}` };
    if (standing.kind === 'silent') {
      if (arn && (deleted || markable(lot).length === 0 || recordedArn(lot) === arn)) return clusterGone();
      const text = standing.unknownToEks
        ? `EKS has no cluster ${name}, but no sweep saw it being deleted, and the name alone proves nothing; if it is gone, run berth teardown`
        : 'the cluster does not answer; if it is gone, run berth teardown';
      return { weight: 'none', text };
    }
    const doubt = await standing.doubt();
    if (doubt) return { weight: 'none', text: doubt };
    const stranger = await strangerBehind(lot, standing.view);
    return stranger
      ? {
          weight: 'none',
          text: `its Service is not in this cluster, but its target ${stranger} is running and is not a node of this cluster either`,
        }
      : { weight: 'sighting', text: describeAbsence(lot) };
  };

  const judge = async (lot: Lot): Promise<Finding> => {
    if (lot.exemption) return keep(lot, 'kept', lot.exemption);
    const owner = standing.kind === 'live' ? ownerOf(lot, standing.services) : undefined;
    if (owner) return keep(lot, 'in-use', describeUse(lot, owner));
    if (lot.resources.some(({ tags }) => TAG.retained in tags)) {
      return keep(lot, 'kept', `it is tagged ${TAG.retained}`);
    }
    const { weight, text } = await weigh(lot);
    if (await isProtected(inventory.aws, lot.resources)) {
      return keep(lot, 'kept', 'deletion protection is on');
    }
    if (weight === 'none') return keep(lot, 'unknown', text);
    if (lot.maker === 'auto-mode') {
      return keep(lot, 'orphaned', `${text}; berth only reports what EKS Auto Mode made`);
    }
    if (!includeForeign) return keep(lot, 'orphaned', text);

    const fate = fateOfSighting(lot, text, inventory.aws.clock.now(), graceSeconds);
    // A deletion can fail, so it counts as the first sighting but never as the second.
    const early = standing.kind === 'deleting' && fate.action === 'delete';
    const finding: Finding = {
      ...lot,
      status: 'orphaned',
      fate: early ? { action: 'wait', why: text } : fate,
    };
    return standing.kind === 'live' ? finding : { ...finding, former };
  };

  // What a load balancer in use relies on is settled without a single call.
  const findings: Finding[] = [];
  const inUse = new Set<string>();
  for (const lot of lots.toSorted((a, b) => Number(a.users.length > 0) - Number(b.users.length > 0))) {
    const finding = lot.users.some(({ id }) => inUse.has(id))
      ? keep(lot, 'in-use', 'a load balancer that stays needs it')
      : await judge(lot);
    if (finding.status === 'in-use' || finding.status === 'kept') {
      for (const { id } of lot.resources) inUse.add(id);
    }
    findings.push(finding);
  }
  return afterUsers(findings);
}
