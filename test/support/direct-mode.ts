/** Jest loads this before each file of the `direct` suite. `Stack` passes the mode on to the service. */
process.env.TEST_FIRST_ATTEMPT = 'direct';
