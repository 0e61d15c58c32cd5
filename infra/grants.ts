import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import * as statements from '../shared/iam/statements.ts';

export function allow(...parts: Parameters<typeof statements.allow>): PolicyStatement {
  return PolicyStatement.fromJson(statements.allow(...parts));
}
