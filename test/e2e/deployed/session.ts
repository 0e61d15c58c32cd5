import assert from 'node:assert/strict';
import { afterAll, beforeAll } from '@jest/globals';
import { grantRole } from '../harness/berth.ts';
import { World } from '../harness/world.ts';
import { useServers } from '../shared-servers.ts';
import { Cdk } from './cdk.ts';
import { RunningStack } from './stack.ts';

/** One deployment that the tests of a file take through its life, in order. */
export class Session {
  world!: World;
  cdk!: Cdk;
  stack!: RunningStack;

  constructor() {
    const servers = useServers();
    beforeAll(async () => {
      this.world = await World.create(servers());
    });
    afterAll(async () => {
      await this.stack?.stop();
      await this.world?.close();
    });
  }

  async bootstrap(settings: Record<string, string>): Promise<void> {
    this.cdk = new Cdk(this.world, settings);
    await this.cdk.bootstrap();
  }

  /** Deploys the stack and applies its Kubernetes role, as the README tells a user to. */
  async deploy(rbacFlags: string[] = []): Promise<void> {
    this.stack = new RunningStack(this.world, await this.cdk.deploy());
    await grantRole(this.world.cluster, rbacFlags);
  }

  /** A step also fails if a call was denied, a token refused, an event lost or an invocation failed. */
  step(body: (session: Session) => unknown): () => Promise<void> {
    return async () => {
      assert.ok(this.stack, 'the stack was not deployed');
      const began = new Date().toISOString();
      const failure = await Promise.resolve(this)
        .then(body)
        .then(
          () => [],
          (error: Error) => [error.stack],
        );
      const errors = [...failure, ...this.stack.takeErrors()];
      if (errors.length === 0) return;
      const log = this.stack.functions
        .flatMap((fn) =>
          fn.entries().map(({ timestamp, level, message }) => `${timestamp} ${fn.name} ${level} ${message}`),
        )
        .filter((line) => line >= began && /^\d/.test(line));
      throw new Error([...errors, 'The log of this step ends:', ...log.toSorted().slice(-30)].join('\n'));
    };
  }
}
