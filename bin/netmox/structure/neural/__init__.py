"""Neural structural inference: NRI, ACD, MPM, iSIDG and RCSI."""
