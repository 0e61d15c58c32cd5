import { localHandlers } from '../../shared/controller/in-process/handlers.ts';
import { watch } from '../../shared/controller/watch/watch.ts';
import { expect } from '@jest/globals';
import { AWS_PREFIX, serviceManifest } from '../../demo/world/fixtures.ts';
import { type Packet, trace } from '../../demo/world/trace.ts';
import { World, type WorldOptions } from '../../demo/world/world.ts';

export const PATROL = 'patrol';

/** A running berth, with the moves and look-ups that the tests of one Service keep needing. */
export class Fixture extends World {
  static async open(options?: WorldOptions) {
    const world: Fixture = new Fixture({
      handlers: (runtime, ports) => ({
        ...localHandlers(runtime, ports),
        watch: (ctx) => watch({ ...runtime, ...ports, clients: world.cloud.clients(PATROL) }, ctx),
      }),
      ...options,
    });
    return world.start();
  }

  /** With health checks that take 30 s, as they take minutes on AWS. */
  static async withSlowChecks(options?: WorldOptions) {
    const world = await Fixture.open(options);
    world.cloud.timing.targetInitialMs = 30_000;
    return world;
  }

  async create(name: string, spec?: object, annotations?: Record<string, string>) {
    this.cluster.apply(serviceManifest(name, spec, annotations));
    await this.settle();
  }

  async editSpec(name: string, spec: object) {
    this.cluster.edit(name, (service) => Object.assign(service.spec, spec));
    await this.settle();
  }

  /** `undefined` removes an annotation. */
  async annotate(name: string, changes: Record<string, string | undefined>, spec: object = {}) {
    this.edit(name, changes, spec);
    await this.settle();
  }

  /** Changes annotations and spec in one edit, and lets no time pass. */
  edit(name: string, changes: Record<string, string | undefined>, spec: object = {}) {
    this.cluster.edit(name, ({ metadata, spec: current }) => {
      Object.assign(current, spec);
      const annotations = (metadata.annotations ??= {});
      for (const [short, value] of Object.entries(changes)) {
        const full = short.includes('/') ? short : AWS_PREFIX + short;
        if (value === undefined) delete annotations[full];
        else annotations[full] = value;
      }
    });
  }

  /** From now on, lists each write after which a packet to `web` does not arrive. */
  outages(packet?: Packet) {
    const seen: string[] = [];
    this.cloud.intercept(async (call, proceed) => {
      const reply = await proceed();
      const found = call.write ? trace(this, 'web', packet) : undefined;
      if (found && !found.ok) seen.push(`${call.action}: ${found.why}`);
      return reply;
    });
    return seen;
  }

  async remove(name: string) {
    this.cluster.delete(name);
    await this.settle();
  }

  nlb(name = 'web') {
    return this.cloud.loadBalancers.find(({ tags }) => tags['berth/service'] === `default/${name}`)!;
  }

  listener(port = 80, name = 'web') {
    return this.cloud.listeners.find(
      (each) => each.loadBalancerArn === this.nlb(name).id && each.port === port,
    )!;
  }

  group(port = 80, name = 'web') {
    return this.cloud.targetGroups.get(this.listener(port, name).targetGroupArn!)!;
  }

  targets(port = 80, name = 'web') {
    return this.cloud.targetsOf(this.group(port, name).id);
  }

  ownGroup(name = 'web') {
    return this.cloud.securityGroups.find(({ tags }) => tags['berth/service'] === `default/${name}`)!;
  }

  nodeRules(id = this.cloud.layout.nodeGroupId) {
    const isBerths = ({ description }: { description?: string }) => description?.startsWith('berth');
    return this.cloud.securityGroups
      .get(id)!
      .ingress.filter(isBerths)
      .map(({ protocol, from, to }) => `${protocol} ${from}-${to}`)
      .sort();
  }

  runningInstances() {
    return this.cloud.instances
      .all()
      .filter(({ state }) => state === 'running')
      .map(({ id }) => id)
      .sort();
  }

  expectServing(name = 'web') {
    for (const { port, protocol } of this.cluster.service(name)!.spec.ports) {
      expect(trace(this, name, { port, protocol })).toMatchObject({ ok: true });
    }
    expect(this.cluster.condition(name)).toMatchObject({ status: 'True', reason: 'Serving' });
    expect(this.cloud.gaps).toEqual([]);
  }

  expectCondition(reason: string, message: string | RegExp, name = 'web') {
    expect(this.cluster.condition(name)).toMatchObject({ status: 'False', reason });
    expect(this.cluster.condition(name).message).toMatch(message);
  }

  /** A further sweep finds nothing to change. */
  async expectSettled() {
    const calls = await this.callsDuring(() => this.sweep());
    expect(calls.filter(({ write }) => write)).toEqual([]);
  }

  /** The AWS calls that are made while `act` runs, apart from the health patrol's. */
  async callsDuring(act: () => Promise<unknown>) {
    const before = this.cloud.calls.length;
    await act();
    return this.cloud.calls.slice(before).filter(({ caller }) => caller !== PATROL);
  }
}

export const IP_TARGETS = { 'nlb-target-type': 'ip' };
export const PUBLIC = { scheme: 'internet-facing' };
export const TWO_PORTS = {
  ports: [
    { name: 'http', port: 80, targetPort: 8080 },
    { name: 'https', port: 443, targetPort: 8443 },
  ],
};
