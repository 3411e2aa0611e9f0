import type {
  BlockDeviceMapping,
  Image,
  _InstanceType as InstanceType,
  RunInstancesRequest,
  VolumeType,
} from "@aws-sdk/client-ec2";
import type { InstanceSpec, Volume } from "../api/instance.ts";

type Settings = Pick<
  RunInstancesRequest,
  | "ImageId"
  | "InstanceType"
  | "KeyName"
  | "IamInstanceProfile"
  | "BlockDeviceMappings"
  | "MetadataOptions"
  | "PrivateDnsNameOptions"
>;

function mappingOf(volume: Volume, DeviceName: string | undefined): BlockDeviceMapping {
  return {
    DeviceName,
    Ebs: {
      DeleteOnTermination: true,
      VolumeSize: volume.size,
      VolumeType: (volume.type || undefined) as VolumeType | undefined,
      Iops: volume.iops || undefined,
      Throughput: volume.throughput || undefined,
      Encrypted: volume.encryptionKey ? true : volume.encrypted,
      KmsKeyId: volume.encryptionKey || undefined,
    },
  };
}

/** The parameters that a launch and a launch template have in common. */
export function settingsOf(spec: InstanceSpec, image: Image): Settings {
  const { rootVolume, nonRootVolumes = [], instanceMetadataOptions: metadata } = spec;
  const { privateDnsName: dns } = spec;
  const mappings = [
    ...(rootVolume ? [mappingOf(rootVolume, image.RootDeviceName)] : []),
    ...nonRootVolumes.map((volume) => mappingOf(volume, volume.deviceName)),
  ];
  return {
    ImageId: image.ImageId,
    InstanceType: spec.instanceType as InstanceType,
    KeyName: spec.sshKeyName || undefined,
    IamInstanceProfile: spec.iamInstanceProfile ? { Name: spec.iamInstanceProfile } : undefined,
    BlockDeviceMappings: mappings.length > 0 ? mappings : undefined,
    MetadataOptions: metadata && {
      HttpEndpoint: metadata.httpEndpoint,
      HttpProtocolIpv6: metadata.httpProtocolIpv6,
      HttpPutResponseHopLimit: metadata.httpPutResponseHopLimit,
      HttpTokens: metadata.httpTokens,
      InstanceMetadataTags: metadata.instanceMetadataTags,
    },
    PrivateDnsNameOptions: dns && {
      EnableResourceNameDnsAAAARecord: dns.enableResourceNameDnsAAAARecord,
      EnableResourceNameDnsARecord: dns.enableResourceNameDnsARecord,
      HostnameType: dns.hostnameType,
    },
  };
}
