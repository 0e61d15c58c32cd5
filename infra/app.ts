import { App, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { ConfigurationError } from '../shared/core/failure.ts';
import { buildFunctions } from './build/bundle.ts';
import { propsFromContext } from './context.ts';
import { BerthStack } from './stack.ts';

// Always afresh: a bundle left from before a `git pull` would be deployed under the new version.
await buildFunctions();

const app = new App();
try {
  new BerthStack(app, propsFromContext(app.node.getAllContext() as Record<string, unknown>));
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  app.synth();
} catch (error) {
  if (!(error instanceof ConfigurationError)) throw error;
  console.error(`berth: ${error.message}`);
  console.error('Keep the settings in cdk.context.json: { "clusterName": "NAME", "vpcId": "VPC" }');
  process.exit(2);
}
