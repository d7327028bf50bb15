export { WayOutError } from './own-faults.js';
