import { fileURLToPath } from 'node:url';
import { Child } from './child.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { program } from './programs.ts';
import { until } from './until.ts';

export const REGION = 'us-east-1';
export const ACCOUNT = '123456789012';

/** moto's server with the corrections of `strict_moto.py`. Its state is not thread-safe: see `AwsProxy`. */
export class Moto {
  readonly port: number;
  private readonly child: Child;

  private constructor(port: number) {
    this.port = port;
    const script = fileURLToPath(new URL('strict_moto.py', import.meta.url));
    this.child = new Child('moto', program('python'), [script, '-H', LOOPBACK, '-p', String(port)], {
      env: {
        MOTO_EC2_LOAD_DEFAULT_AMIS: 'false',
        // By default a requested certificate changes its status after a minute, in the middle of a slow test.
        MOTO_ACM_VALIDATION_WAIT: '86400',
        MOTO_PORT: String(port),
        AWS_DEFAULT_REGION: REGION,
      },
    });
  }

  static async start(): Promise<Moto> {
    const moto = new Moto(await freePort());
    try {
      await until(
        'moto to answer',
        () => {
          moto.child.assertRunning();
          return moto.reset();
        },
        { seconds: 90 },
      );
    } catch (error) {
      await moto.stop();
      throw error;
    }
    return moto;
  }

  /** Empties the account. */
  async reset(): Promise<void> {
    const reply = await fetch(`http://${LOOPBACK}:${this.port}/moto-api/reset`, { method: 'POST' });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`moto refused to reset: ${text}`);
  }

  /** The end of its log, where the traceback of an HTTP 500 is. */
  tail(): string {
    return this.child.tail(60);
  }

  unref(): void {
    this.child.unref();
  }

  async stop(): Promise<void> {
    await this.child.stop();
  }
}
