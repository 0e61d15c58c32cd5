// Rewrites the generated parts of the manual: npm run docs
import { readFileSync, writeFileSync } from 'node:fs';
import { PAGE, withFreshTables } from './annotations.ts';

writeFileSync(PAGE, await withFreshTables(readFileSync(PAGE, 'utf8')));
