import { scanText } from '../cli/output/scan.ts';
import { paint, paragraph } from '../cli/output/table.ts';
import { leakyAccount } from './world/leaky-account.ts';
import { scanOf } from './world/scanning.ts';

export async function showScan() {
  const world = await leakyAccount();
  const setting =
    'An in-memory AWS account in which the cluster prod runs, and the clusters blue and staging have been deleted.';
  console.log(`${paragraph(setting)}\n\n${paint('bold', '$ berth scan')}`);
  console.log(`${scanText(await scanOf(world), { now: world.clock.now() })}\n\n`);
}
