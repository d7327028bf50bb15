export { ResolverDownError } from './own-faults.js';
