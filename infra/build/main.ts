import { version } from '../../shared/core/version.ts';
import { buildCli, buildConstruct, buildFunctions } from './bundle.ts';
import { buildExports } from './exports.ts';

const results = await Promise.allSettled([buildFunctions().then(buildExports), buildCli(), buildConstruct()]);
const failures = results.filter((result) => result.status === 'rejected');

for (const { reason } of failures) console.error(reason instanceof Error ? reason.message : reason);
if (failures.length > 0) process.exitCode = 1;
else console.error(`Built berth ${version()} in dist/`);
