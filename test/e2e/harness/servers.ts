import { ApiServer } from './api-server.ts';
import { Moto } from './moto.ts';
import { installPrograms } from './programs.ts';
import { AwsProxy } from './proxy.ts';

/** The processes that are slow to start. One set serves many worlds, one after another. */
export interface Servers {
  api: ApiServer;
  moto: Moto;
  proxy: AwsProxy;
  /** Lets the present process exit while the servers run. */
  unref(): void;
  stop(): Promise<void>;
}

export async function startServers(): Promise<Servers> {
  installPrograms();
  const starting = [ApiServer.start(), Moto.start()] as const;
  try {
    const [api, moto] = await Promise.all(starting);
    const proxy = await AwsProxy.start(moto.port);
    const stop = async () => {
      proxy.stop();
      await Promise.all([api.stop(), moto.stop()]);
    };
    const unref = () => [api, moto, proxy].forEach((server) => server.unref());
    return { api, moto, proxy, unref, stop };
  } catch (error) {
    await Promise.allSettled(starting.map(async (server) => (await server).stop()));
    throw error;
  }
}
