import { expect } from '@jest/globals';
import { AWS_PREFIX, serviceManifest } from '../fake/fixtures.ts';
import { trace } from '../fake/trace.ts';
import { World, type WorldOptions } from '../fake/world.ts';

/** A running berth, with the moves and look-ups that the tests of one Service keep needing. */
export class Fixture extends World {
  static async open(options?: WorldOptions) {
    return new Fixture(options).start();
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
  async annotate(name: string, changes: Record<string, string | undefined>) {
    this.cluster.edit(name, ({ metadata }) => {
      const annotations = (metadata.annotations ??= {});
      for (const [short, value] of Object.entries(changes)) {
        const full = short.includes('/') ? short : AWS_PREFIX + short;
        if (value === undefined) delete annotations[full];
        else annotations[full] = value;
      }
    });
    await this.settle();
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

  /** The AWS calls that are made while `act` runs. */
  async callsDuring(act: () => Promise<unknown>) {
    const before = this.cloud.calls.length;
    await act();
    return this.cloud.calls.slice(before);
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
