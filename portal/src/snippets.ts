import go from '../../examples/verify/verify.go?raw';
import node from '../../examples/verify/verify.js?raw';
import php from '../../examples/verify/verify.php?raw';
import python from '../../examples/verify/verify.py?raw';

/** Complete verifiers that need no package. */
export const SNIPPETS = { 'Node.js': node, Python: python, PHP: php, Go: go };
