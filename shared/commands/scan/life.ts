// Whether anything shows that a cluster of some name still exists in a VPC. Any one sign is enough.
import { once, uniq } from 'es-toolkit';
import type { Aws } from '../../aws/call.ts';
import { listControlPlanes, listMachines, listSubnetIds } from '../../aws/cluster-traces.ts';
import { clustersIn } from '../../model/cluster-tags.ts';
import { balancersIn, type ResourceSet } from '../../model/resources.ts';
import type { RegionContext } from './context.ts';

/** Each listing is made at most once for the VPC, and only if a cluster needs it. */
export class VpcTraces {
  readonly #region: RegionContext;
  readonly #aws: Aws;

  constructor(region: RegionContext, vpcId: string) {
    this.#region = region;
    // These listings draw on EC2's rate limits, so ELB's pace does not apply.
    this.#aws = { ...region.aws, pace: undefined, vpcId };
  }

  readonly #machines = once(() => listMachines(this.#aws));
  readonly #controlPlanes = once(() => listControlPlanes(this.#aws));
  readonly #subnetIds = once(() => listSubnetIds(this.#aws));

  async instanceOf(name: string): Promise<{ id: string; state: string } | undefined> {
    return (await this.#machines()).find(({ tags }) => clustersIn(tags).includes(name));
  }

  /** The names of the clusters that have an instance or a control plane here. */
  async clusters(): Promise<string[]> {
    const [machines, controlPlanes] = await Promise.all([this.#machines(), this.#controlPlanes()]);
    const tagged = machines.flatMap(({ tags }) => clustersIn(tags));
    return uniq([...controlPlanes.map(({ cluster }) => cluster), ...tagged]);
  }

  /** For a name that EKS does not have in this VPC. `sets` are the sets tagged for that name. */
  async signOfLife(name: string, sets: ResourceSet[]): Promise<string | undefined> {
    const { account, vpcOwners, scalingGroups } = this.#region;
    const owner = vpcOwners.get(this.#aws.vpcId);
    if (owner === undefined) return undefined;

    const [front] = balancersIn(sets.flatMap((set) => (set.owner.object ? [] : set.resources)));
    if (front) return `the load balancer ${front.name} has its tag and no object's, as an API server's has`;
    const instance = await this.instanceOf(name);
    if (instance) return `its instance ${instance.id} is ${instance.state}`;
    const controlPlane = (await this.#controlPlanes()).find(({ cluster }) => cluster === name);
    if (controlPlane) return `EKS has the interface ${controlPlane.id} for it`;
    for (const group of (await scalingGroups()).filter(({ tags }) => clustersIn(tags).includes(name))) {
      const here = await this.#subnetIds();
      if (group.subnetIds.length === 0 || group.subnetIds.some((id) => here.includes(id))) {
        return `it has the Auto Scaling group ${group.name}`;
      }
    }
    return owner && owner !== account
      ? `the VPC is shared by the account ${owner}, whose instances cannot be seen from here`
      : undefined;
  }
}
