// With a wrong cluster name or VPC, berth finds none of a healthy Service's resources, and would call the Service broken.
import { DescribeInstancesCommand } from '@aws-sdk/client-ec2';
import { compact } from 'es-toolkit';
import { call } from '../aws/call.ts';
import type { AwsRuntime } from '../cluster/connect.ts';
import { type ClusterSnapshot, openSnapshot } from '../cluster/snapshot.ts';
import { ConfigurationError, unlessFailed } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { printable } from '../core/text.ts';
import { fullName } from '../model/kubernetes.ts';
import { clusterOf } from '../model/owner-tags.ts';
import { holdsFinalizer, type Service } from '../model/service.ts';

/** A resource that berth made for the cluster, or one of the cluster's nodes. A missing resource is not evidence. */
interface Sign {
  what: string;
  clusterName?: string;
  vpcId: string;
}

async function loadBalancers({ inventory, cluster }: ClusterSnapshot, services: Service[]): Promise<Sign[]> {
  const byHostname = new Map(services.filter(holdsFinalizer).map((each) => [each.hostname, each]));
  byHostname.delete(undefined);
  if (byHostname.size === 0) return [];
  const published = (await inventory.loadBalancers()).filter(({ dnsName }) => byHostname.has(dnsName));
  return (await inventory.tagged(published)).flatMap(({ dnsName, tags, vpcId }) => {
    const [owner, service] = [clusterOf(tags), byHostname.get(dnsName)];
    if (!service || owner?.uid !== cluster.uid) return [];
    return { what: `The NLB of ${fullName(service)}`, clusterName: owner.name, vpcId };
  });
}

async function securityGroups({ inventory, cluster, settings }: ClusterSnapshot): Promise<Sign[]> {
  return (await inventory.securityGroups()).flatMap(({ id, tags }) => {
    const owner = clusterOf(tags);
    if (owner?.uid !== cluster.uid) return [];
    return { what: `This cluster's security group ${id}`, clusterName: owner.name, vpcId: settings.vpcId };
  });
}

/** A few are enough: all of a cluster's nodes are in one VPC. */
const NODES_TO_ASK_FOR = 20;

async function nodes(snapshot: ClusterSnapshot): Promise<Sign[]> {
  if ((await snapshot.targetInstances()).size > 0) return [];
  const Values = (await snapshot.nodes())
    .flatMap(({ instanceId }) => instanceId ?? [])
    .slice(0, NODES_TO_ASK_FOR);
  if (Values.length === 0) return [];
  const { aws } = snapshot.inventory;
  const command = new DescribeInstancesCommand({ Filters: [{ Name: 'instance-id', Values }] });
  const { Reservations = [] } = await call(aws, aws.ec2, command);
  return Reservations.flatMap(({ Instances = [] }) => Instances).flatMap(({ InstanceId, VpcId }) =>
    VpcId ? { what: `This cluster's node ${InstanceId}`, vpcId: VpcId } : [],
  );
}

/** Why the cluster that answers is not the named cluster in this VPC. Undefined without such evidence. */
export async function whyMisplaced(
  snapshot: ClusterSnapshot,
  services: Service[],
): Promise<string | undefined> {
  const { clusterName, vpcId } = snapshot.settings;
  const fits = (sign: Sign): boolean =>
    sign.vpcId === vpcId && (sign.clusterName ?? clusterName) === clusterName;
  for (const read of [loadBalancers, securityGroups, nodes]) {
    // The command's own reads will meet the same failure, and will report it.
    const signs = (await unlessFailed(read(snapshot, services))) ?? [];
    const [sign] = signs;
    if (!sign) continue;
    if (signs.some(fits)) return undefined;
    const { clusterName: itsName = clusterName, vpcId: itsVpc } = sign;
    const facts = compact([
      itsName !== clusterName && `was made for the cluster ${itsName}, not ${clusterName}`,
      itsVpc !== vpcId && `is in ${itsVpc}, not ${vpcId}`,
    ]).join(', and ');
    const flags = compact([
      itsName !== clusterName && `--cluster-name ${itsName}`,
      itsVpc !== vpcId && `--vpc-id ${itsVpc}`,
    ]).join(' ');
    return printable(`${sign.what} ${facts}. Pass ${flags}, or another --context.`);
  }
  return undefined;
}

export async function refuseIfMisplaced(snapshot: ClusterSnapshot, services: Service[]): Promise<void> {
  const why = await whyMisplaced(snapshot, services);
  if (why) throw new ConfigurationError(why);
}

/** For a command that has not read the cluster yet. The command itself reports a cluster that cannot be read. */
export async function refuseIfClusterMisplaced(runtime: AwsRuntime, ctx: CallContext): Promise<void> {
  const snapshot = await unlessFailed(openSnapshot(runtime, ctx, false));
  const services = snapshot && (await unlessFailed(snapshot.services()));
  if (services) await refuseIfMisplaced(snapshot, services);
}
