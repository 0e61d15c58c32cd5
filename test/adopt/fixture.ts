import type { KubeObject } from '../../demo/world/cluster.ts';
import { instanceOf, launchNode, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { holds } from '../../demo/world/kube/endpoints.ts';
import { addGroup } from '../../demo/world/other-controllers.ts';
import { CloudProvider } from '../../demo/world/peers/cloud-provider.ts';
import {
  bindingName,
  CONTROLLER_CLASS,
  GATE_PREFIX,
  LoadBalancerController,
} from '../../demo/world/peers/load-balancer-controller.ts';
import { traceService } from '../../demo/world/trace.ts';
import { World, type WorldOptions } from '../../demo/world/world.ts';
import type { AwsRuntime } from '../../shared/cluster/connect.ts';
import { carryOut, openOperator, propose } from '../../shared/commands/handover/services.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import type { Handover } from '../../shared/model/handover.ts';
import { parseFullName } from '../../shared/model/kubernetes.ts';

export const OFFICE = '198.51.100.0/24';
const [CLIENT, STRANGER] = ['198.51.100.9', '203.0.113.7'];

/** A Service `web` as another controller serves it. */
export interface Start {
  peer: 'provider' | 'controller';
  spec?: object;
  annotations?: Record<string, string>;
  /** Whether its NLB has security groups, if that is not the controller's default. */
  groups?: boolean;
  gated?: boolean;
  /** Whether it names a security group of the user's, which admits the office. */
  ownGroup?: boolean;
  /** Who can reach it. */
  client?: string;
}

interface CommandOptions {
  dryRun?: boolean;
  timeoutMs?: number;
  namespace?: string;
  signal?: AbortSignal;
}

export const RESTRICTED = { loadBalancerSourceRanges: [OFFICE] };

/** berth and both other controllers, all running, and a client that tries `web` after every write. */
export class Handovers extends World {
  readonly provider = new CloudProvider(this);
  readonly controller = new LoadBalancerController(this);
  /** Each moment at which a request was lost, or a stranger got through. */
  readonly incidents: string[] = [];
  /** The Service before any handover. */
  original!: KubeObject;
  manifest!: ReturnType<typeof serviceManifest>;
  /** Where the operator's flags differ from the controller's settings. */
  operatorsSettings: Partial<AwsRuntime['settings']> = {};
  #client = CLIENT;
  #isClosed = false;
  #watching = false;

  static async open(start: Start, options?: WorldOptions) {
    const world = new Handovers({ nodes: 2, ...options });
    world.cloud.timing.targetInitialMs = 20 * SECOND;
    for (const peer of [world.provider, world.controller]) {
      peer.managesGroups = start.groups ?? peer.managesGroups;
      peer.start().onWrite = (what) => world.#try(what);
    }
    world.manifest = await world.serve('web', start);
    await world.start();
    world.original = world.cluster.service('web')!;
    world.#client = start.client ?? CLIENT;
    world.#isClosed = !world.#reach(STRANGER).every(({ ok }) => ok);
    world.#watch();
    return world;
  }

  /** Has the other controller serve a Service that has one pod. */
  async serve(key: string, { peer, spec, annotations, gated, ownGroup }: Start) {
    if (ownGroup) {
      const id = addGroup(this, 'front', 'made by the user', {});
      this.cloud.securityGroups.update(id, {
        ingress: [{ protocol: 'tcp', from: 80, to: 80, peer: OFFICE }],
      });
      annotations = { ...annotations, 'security-groups': id };
    }
    const manifest =
      peer === 'provider'
        ? serviceManifest(key, { loadBalancerClass: undefined, ...spec }, { type: 'nlb', ...annotations })
        : serviceManifest(
            key,
            { loadBalancerClass: CONTROLLER_CLASS, ...spec },
            { scheme: 'internet-facing', ...annotations },
          );
    const { name } = manifest.metadata;
    launchPod(this, {
      name: `${key}-1`,
      labels: { app: name },
      gates: gated ? [GATE_PREFIX + bindingName(name, 80)] : undefined,
    });
    this.cluster.apply(manifest);
    await this.clock.advance(MINUTE);
    return manifest;
  }

  /** A client keeps the DNS name that it was given. */
  #reach(from: string) {
    const service = { ...this.cluster.service('web')!, status: this.original.status };
    return this.original.spec.ports.map(({ port, protocol }: any) =>
      traceService(this, service, { port, protocol, from }),
    );
  }

  #try(after: string) {
    const { uid, deletionTimestamp } = this.cluster.service('web')?.metadata ?? {};
    if (!this.#watching || uid !== this.original.metadata.uid || deletionTimestamp) return;
    for (const found of this.#reach(this.#client)) {
      if (!found.ok) this.incidents.push(`after ${after}: ${found.why}`);
    }
    if (this.#isClosed && this.#reach(STRANGER).some(({ ok }: any) => ok)) {
      this.incidents.push(`after ${after}: a stranger gets in`);
    }
    if (!holds(this.cluster.pod('web-1')!, 'Ready')) {
      this.incidents.push(`after ${after}: the pod is not ready`);
    }
  }

  #watch() {
    this.#watching = true;
    this.#try('the start');
    this.cloud.intercept(async (call, proceed) => {
      const reply = await proceed();
      if (call.write) this.#try(`${call.caller}'s ${call.action}`);
      return reply;
    });
    this.cluster.store.listeners.add(({ resource }) => {
      if (resource === 'services' || resource === 'pods') this.#try(`a change to ${resource}`);
    });
  }

  /** The command, with the operator's own credentials. */
  async command(
    verb: Handover['verb'],
    keys = ['web'],
    { dryRun = false, timeoutMs = 30 * MINUTE, namespace, signal }: CommandOptions = {},
  ) {
    const runtime: AwsRuntime = {
      ...this.runtime,
      settings: { ...this.runtime.settings, ...this.operatorsSettings },
      clients: this.cloud.clients('operator'),
      connector: async () => ({ transport: this.cluster.transportFor('operator') }),
    };
    const operator = await openOperator(runtime, { ...this.ctx, signal });
    const names = keys.map((key) => parseFullName(key.includes('/') ? key : `default/${key}`)!);
    const entries = await propose(operator, verb, { names, namespace });
    return dryRun ? entries : carryOut(operator, verb, entries, timeoutMs);
  }

  async run(...args: Parameters<Handovers['command']>) {
    return (await this.clock.run(this.command(...args)))[0]!;
  }

  /** The client stops trying that port. */
  removeLastPort() {
    const { spec } = this.original;
    this.original = { ...this.original, spec: { ...spec, ports: spec.ports.slice(0, -1) } };
    this.cluster.edit('web', (service) => service.spec.ports.pop());
  }

  get nlb() {
    return this.cloud.loadBalancers.find(
      ({ hostname }) => hostname.toLowerCase() === this.original.status.loadBalancer.ingress[0].hostname,
    )!;
  }

  /** The operator's writes to AWS and to Kubernetes. */
  operatorsWrites() {
    const requests = this.cluster.requests.filter(
      ({ caller, method, path }) =>
        caller === 'operator' && method !== 'GET' && !/accessreviews|dryRun/.test(path),
    );
    return [
      ...this.cloud.writes.filter(({ caller }) => caller === 'operator').map(({ action }) => action),
      ...requests.map(({ method, path }) => `${method} ${path}`),
    ];
  }

  /** Adds a node and a pod, and says what is wrong if they get no traffic. */
  async faultsInFollowing() {
    const { name } = launchNode(this);
    const { address } = launchPod(this, { name: `web-on-${name}`, labels: { app: 'web' }, nodeName: name });
    await this.clock.advance(MINUTE);
    const ids = [address, instanceOf(this.cluster.store.get('nodes', name)!)];
    const reached = this.#reach(this.#client).every(
      (each: any) => each.ok && each.targets.some((id: string) => ids.includes(id)),
    );
    return reached ? [] : ['a new node and its pod get no traffic'];
  }

  /** Deletes `web`, and lists what is left of it. AWS Load Balancer Controller's shared group may stay. */
  async leftAfterDeletion() {
    this.cluster.delete('web');
    await this.clock.advance(MINUTE);
    await this.sweep();
    return this.left();
  }

  left() {
    const { cloud, cluster } = this;
    const made = [
      ...cloud.loadBalancers.all(),
      ...cloud.targetGroups.all(),
      ...cloud.securityGroups.all().filter(({ name }) => /^(k8s|berth)-/.test(name)),
    ];
    return [
      ...[...cluster.services(), ...cluster.store.all('targetgroupbindings')].map(
        ({ kind, metadata }) => `${kind} ${metadata.name}`,
      ),
      ...made.map(({ name }) => name).filter((name) => !name.startsWith('k8s-traffic-')),
      ...cloud.securityGroups
        .get(cloud.layout.nodeGroupId)!
        .ingress.filter(({ description }) => /^(berth|kubernetes.io|elbv2)/.test(description ?? ''))
        .map(({ from, peer, description }) => `rule ${from} ${peer} ${description}`),
    ];
  }
}
