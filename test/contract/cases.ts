import { EC2_CASES } from './ec2.ts';
import { LOAD_BALANCER_CASES } from './load-balancers.ts';
import { TARGET_GROUP_CASES } from './target-groups.ts';

/** What berth's AWS layer relies on. in-memory.test.ts and account/main.ts each run all of it. */
export const CASES = Object.entries({ ...EC2_CASES, ...LOAD_BALANCER_CASES, ...TARGET_GROUP_CASES });
