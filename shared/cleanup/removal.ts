import type { AwsWithClassic } from '../aws/classic.ts';
import { listInterfaces } from '../aws/interfaces.ts';
import { deleteResource, tagResource } from '../aws/resources.ts';
import { SECOND } from '../core/clock.ts';
import { asFailure, Failure } from '../core/failure.ts';
import { type Log, withFields } from '../core/log.ts';
import { listSome } from '../core/text.ts';
import { FOREIGN_TAG, isGeneratedFor } from '../ownership/controllers.ts';
import {
  balancersIn,
  describeResource,
  type Resource,
  type ResourceSet,
  rulesIn,
  type VpcInventory,
} from '../ownership/resources.ts';

/** Something that should be gone and is not. */
export interface Blocker {
  id: string;
  /** Such as `security group k8s-elb-a1`. */
  what: string;
  why: string;
  /** Whether it should end with nobody's help. */
  passing: boolean;
}

export function blockerOf(id: string, what: string, error: unknown): Blocker {
  const { kind, message } = asFailure(error);
  return { id, what, why: message, passing: kind !== 'blocked' && kind !== 'invalid' };
}

export interface Deletion {
  resourceSet: ResourceSet;
  evidence: string;
  /** Throws if the evidence no longer holds. */
  recheck?: () => Promise<void>;
}

const LONGEST_PAUSE_SECONDS = 15;

/** Deletes in rounds. Each round starts from a new reading of AWS, so a run may stop at any point. */
export class Removal {
  /** By id. Listings may go on showing these for a while. */
  readonly removed = new Map<string, Resource>();
  readonly #done = new Set<string>();
  readonly #announced = new Set<string>();
  readonly #aws: AwsWithClassic;
  readonly #log: Log;

  constructor(aws: AwsWithClassic, log: Log) {
    this.#aws = aws;
    this.#log = log;
  }

  /** Repeats a round for as long as it gets something done, or until `until` while it waits for AWS. */
  async drain(
    until: number,
    round: () => Promise<Blocker[]>,
    onWait?: (blockers: Blocker[]) => void,
  ): Promise<Blocker[]> {
    const { clock, signal } = this.#aws;
    for (let idle = 0; ;) {
      const before = this.removed.size + this.#done.size;
      const blockers = await round().catch((error: unknown) => {
        const unread = blockerOf('', 'AWS to answer', error);
        if (!(error instanceof Failure) || !unread.passing || clock.now() >= until) throw error;
        return [unread];
      });
      if (signal?.aborted) return blockers;
      if (this.removed.size + this.#done.size > before) {
        idle = 0;
        continue;
      }
      // Any refusal gets a second look: IAM also refuses what another sweep has just deleted.
      const awaited = blockers.filter(({ passing }) => passing || idle === 0);
      if (awaited.length === 0 || clock.now() >= until) return blockers;
      if (idle > 0) onWait?.(awaited);
      const pause = Math.min(2 ** idle++, LONGEST_PAUSE_SECONDS) * SECOND;
      await clock.sleep(Math.min(pause, until - clock.now()), signal);
      if (signal?.aborted) return blockers;
    }
  }

  /** For work other than deleting, which a later round must not repeat. */
  async once(id: string, what: string, work: () => Promise<unknown>): Promise<Blocker[]> {
    try {
      if (!this.#done.has(id)) await work();
      this.#done.add(id);
      return [];
    } catch (error) {
      return [blockerOf(id, what, error)];
    }
  }

  remaining(resources: Resource[]): Resource[] {
    return resources.filter(({ id }) => !this.removed.has(id));
  }

  /** One attempt at each lot that nothing relies on any more. One that is stuck holds up no other. */
  async attempt(deletions: Deletion[], vpcInventory: VpcInventory): Promise<Blocker[]> {
    const going = new Set(deletions.flatMap(({ resourceSet }) => resourceSet.resources.map(({ id }) => id)));
    const blockers: Blocker[] = [];
    for (const deletion of deletions) {
      const [first] = this.remaining(deletion.resourceSet.resources);
      if (!first || this.#aws.signal?.aborted) continue;
      const users = this.remaining(deletion.resourceSet.users).map(describeResource);
      try {
        if (users.length > 0) throw new Failure('blocked', `it goes after ${listSome(users, 3)}`);
        blockers.push(...(await this.#remove(deletion, vpcInventory, going)));
      } catch (error) {
        blockers.push(blockerOf(first.id, describeResource(first), error));
      }
    }
    return blockers;
  }

  async #remove(
    { resourceSet, evidence, recheck }: Deletion,
    vpcInventory: VpcInventory,
    going: Set<string>,
  ): Promise<Blocker[]> {
    const log = withFields(this.#log, { key: resourceSet.service ?? 'cluster', maker: resourceSet.maker });
    const resources = this.remaining(resourceSet.resources);
    await recheck?.();
    if (resources.some(({ id }) => !this.#announced.has(id))) {
      log.info(`Deleting: ${evidence}`, { evidence, resources: resources.map(({ id }) => id) });
    }
    for (const { id } of resources) this.#announced.add(id);
    await this.#recordService(resourceSet);

    const blockers: Blocker[] = [];
    const held = new Set<string>();
    for (const resource of resources) {
      const groupId = resource.kind === 'rule' ? resource.rule.source : resource.id;
      if (held.has(groupId)) continue;
      try {
        if (resource.kind === 'rule' && groupId.startsWith('sg-')) await this.#assertUnused(groupId);
        await deleteResource(this.#aws, resource);
        this.removed.set(resource.id, resource);
        const verb = resource.kind === 'rule' ? 'revoke' : 'delete';
        log.info(`${verb} ${describeResource(resource)}`, { action: verb, resource: resource.id });
      } catch (error) {
        const failure = await this.#explain(resource, asFailure(error), vpcInventory, going);
        blockers.push(blockerOf(resource.id, describeResource(resource), failure));
        // While a load balancer stands, all that it needs stays in working order.
        if (resource.kind === 'load-balancer') break;
        held.add(groupId);
      }
    }
    return blockers;
  }

  /** Once the cloud provider's NLB is gone, nothing else would tie its group to the Service. */
  async #recordService({ maker, service, resources }: ResourceSet): Promise<void> {
    if (maker !== 'cloud-provider' || !service || balancersIn(resources).length === 0) return;
    for (const each of resources) {
      if (
        each.kind === 'security-group' &&
        isGeneratedFor(each.name, service) &&
        !each.tags[FOREIGN_TAG.madeFor]
      ) {
        await tagResource(this.#aws, each, { [FOREIGN_TAG.madeFor]: service });
      }
    }
  }

  /** Somebody may have given the group to an instance, whose traffic the rules then admit. */
  async #assertUnused(groupId: string): Promise<void> {
    const others = (await listInterfaces(this.#aws, groupId)).filter(({ balancer }) => !balancer);
    if (others.length === 0) return;
    const names = others.map(({ id, holder }) => `${id} (${holder})`);
    throw new Failure('blocked', `${groupId} is attached to ${listSome(names)}. Take it off there.`);
  }

  async #explain(
    resource: Resource,
    failure: Failure,
    vpcInventory: VpcInventory,
    going: Set<string>,
  ): Promise<Failure> {
    if (resource.kind === 'load-balancer' && failure.code === 'ResourceInUse') {
      return new Failure(
        'blocked',
        `${failure.message}. Remove the VPC endpoint service or VPC link that uses it.`,
      );
    }
    if (failure.code !== 'DependencyViolation') return failure;
    const rules = rulesIn(vpcInventory.securityGroups, ({ source }) => source === resource.id).filter(
      ({ id, groupId }) => ![id, groupId].some((each) => going.has(each) || this.removed.has(each)),
    );
    if (rules.length > 0) {
      const names = listSome(rules.map(({ name }) => name));
      return new Failure(
        'blocked',
        `it is cited by rules that its maker did not write: ${names}. Remove them.`,
      );
    }
    return this.#assertUnused(resource.id).then(
      () => new Failure('conflict', 'AWS has not yet released its network interfaces'),
      asFailure,
    );
  }
}

export interface WaitOptions {
  until: number;
  onWait?: (blockers: Blocker[]) => void;
}
