tests:
- inputPath: testdata/new.yaml
  healthStatus:
    status: Progressing
    message: waiting for the operator to see this spec
- inputPath: testdata/ready.yaml
  healthStatus:
    status: Healthy
    message: revision 2b7eb046 is rolled out
- inputPath: testdata/scaling.yaml
  healthStatus:
    status: Healthy
    message: revision 2b7eb046 is rolled out
- inputPath: testdata/edited.yaml
  healthStatus:
    status: Progressing
    message: waiting for the operator to see this spec
- inputPath: testdata/rolling_out.yaml
  healthStatus:
    status: Progressing
    message: 'rolling out revision 6a44c6bb: waiting for 1 new pod to become available'
- inputPath: testdata/stalled.yaml
  healthStatus:
    status: Degraded
    message: 'pods of revision 6a44c6bb have not become available for 2s (pods report ErrImageNeverPull). Revision 2b7eb046
      carries the load: fix the template, or apply the previous one'
- inputPath: testdata/draining.yaml
  healthStatus:
    status: Healthy
    message: revision 96360b70 is rolled out
- inputPath: testdata/paused.yaml
  healthStatus:
    status: Suspended
    message: 'spec.paused is set: the pool measures and advises, and changes nothing'
- inputPath: testdata/blind.yaml
  healthStatus:
    status: Degraded
    message: 'Secret "gone" does not exist in namespace e2e-4724c8: create it'
