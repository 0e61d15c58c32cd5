import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildCli } from '../../infra/build/bundle.ts';
import { SECOND } from '../../shared/core/clock.ts';
import { type ScanReport, scanReport } from '../../shared/commands/scan/report.ts';
import { ROOT } from '../e2e/harness/berth.ts';
import { Child } from '../e2e/harness/child.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { World } from '../../demo/world/world.ts';
import { scanOf } from '../../demo/world/scanning.ts';
import { byAction, type Figure } from './figures.ts';
import { CALL_MS } from './lambda-world.ts';
import { serveReads } from './read-server.ts';

/** Half of ELB's bucket. */
const [BURST, CALLS_A_SECOND] = [20, 5];

/** An EKS cluster with this many NLBs of AWS Load Balancer Controller's, of which `leaks` have no Service. */
function account(count: number, leaks: number) {
  const world = new World({ eks: true });
  Object.assign(world.cloud.quotas, { loadBalancers: Infinity, securityGroups: Infinity });
  for (let index = 0; index < count; index++) {
    const { arn } = peers.controllerNlb(world, `app-${index}`);
    if (index < leaks) continue;
    const status = {
      loadBalancer: { ingress: [{ hostname: world.cloud.loadBalancers.get(arn)!.hostname }] },
    };
    world.cluster.put('services', {
      metadata: { namespace: 'default', name: `app-${index}` },
      spec: { type: 'LoadBalancer' },
      status,
    });
  }
  return world;
}

function againstPace(name: string, { cloud }: World, ms: number, report: ScanReport, leaks: number): Figure {
  assert.deepEqual([report.totals.orphaned.loadBalancers, report.unread], [leaks, []]);
  assert.equal(byAction(cloud.calls.filter(({ error, write }) => error ?? write)), '');
  const calls = cloud.calls.filter(({ service }) => service === 'elb' || service === 'classic');
  return {
    name: `${name}: time over what the pace allows`,
    value: ms / SECOND / ((calls.length - BURST) / CALLS_A_SECOND),
    atMost: 1.2,
    note: `${Math.round(ms / SECOND)} s for ${calls.length} calls to ELB`,
    detail: byAction(cloud.calls),
  };
}

async function simulated(count: number) {
  const world = account(count, count);
  Object.assign(world.cloud, { latencyMs: CALL_MS, throttling: true });
  const began = world.clock.now();
  const report = scanReport(await scanOf(world));
  return {
    world,
    figure: againstPace(
      `${count.toLocaleString('en-US')}, all leaked, simulated`,
      world,
      world.clock.now() - began,
      report,
      count,
    ),
  };
}

/** The built command, with the real SDK, over HTTP and by the wall clock. */
async function real(count: number, leaks: number): Promise<Figure[]> {
  await buildCli();
  const world = account(count, leaks);
  const server = await serveReads(world, CALL_MS);
  const folder = mkdtempSync(join(tmpdir(), 'berth-bench-'));
  try {
    world.cloud.addEksCluster('prod', { endpoint: server.url });
    const KUBECONFIG = join(folder, 'config');
    const contexts = [{ name: 'prod', context: { cluster: 'prod' } }];
    writeFileSync(
      KUBECONFIG,
      JSON.stringify({ contexts, clusters: [{ name: 'prod', cluster: { server: server.url } }] }),
    );
    const atExit =
      'data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))';
    const args = ['--import', atExit, join(ROOT, 'dist/cli/berth.js'), 'scan', '--output', 'json'];
    const began = performance.now();
    const child = new Child('berth scan', process.execPath, args, {
      env: { AWS_ENDPOINT_URL: server.url, KUBECONFIG },
    });
    const { stdout, stderr } = await child.finish(600);
    const name = `${count.toLocaleString('en-US')}, ${leaks} leaked, the command`;
    return [
      againstPace(name, world, performance.now() - began, JSON.parse(stdout), leaks),
      {
        name: `${name}: peak memory`,
        value: Number(/peak (\d+)/.exec(stderr)?.[1]) / 1024,
        unit: 'MiB',
        atMost: 300,
      },
    ];
  } finally {
    server.close();
    rmSync(folder, { recursive: true });
  }
}

export async function scanFigures(): Promise<Figure[]> {
  const [small, large] = [await simulated(200), await simulated(2000)];
  const [few, many] = [small.world.cloud.calls.length, large.world.cloud.calls.length];
  const growth = {
    name: 'Calls for each load balancer, among 2,000 over among 200',
    value: many / 2000 / (few / 200),
    atMost: 1,
  };
  return [large.figure, { ...growth, note: `${many} and ${few} calls` }, ...(await real(2000, 200))];
}
